//! Keeps keys out of whatever a server sends back.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::suite::{Answer, Status};

const MARK: &str = "[hidden]";
/// Shorter keys are placeholders such as `EMPTY` or `test`, and hiding those would change what a model said.
const SHORTEST_IN_ANSWER: usize = 8;
const SHORTEST_IN_MESSAGE: usize = 4;
const LONGEST_MESSAGE: usize = 500;
/// A variable holds a secret if its name has one of these words.
const SECRET_WORDS: [&str; 6] = ["KEY", "APIKEY", "TOKEN", "SECRET", "PASSWORD", "CREDENTIALS"];

pub struct Secrets(Vec<String>);

impl Secrets {
    pub fn new(secrets: impl IntoIterator<Item = String>) -> Self {
        // Some JSON writers escape slashes, and a body of an unknown shape is quoted as it came.
        let mut forms: Vec<_> = secrets.into_iter().flat_map(|secret| [secret.replace('/', "\\/"), secret]).collect();
        // Longest first, since one may hold another.
        forms.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        forms.dedup();
        Self(forms)
    }

    /// A command inherits every variable, and may print any of them.
    pub fn of_environment(environment: &BTreeMap<String, String>) -> Self {
        let is_secret = |name: &str| name.to_uppercase().split('_').any(|word| SECRET_WORDS.contains(&word));
        let values = environment.iter().filter(|(name, _)| is_secret(name)).map(|(_, value)| value.trim());
        Self::new(values.filter(|value| value.len() >= SHORTEST_IN_ANSWER).map(String::from))
    }

    pub fn hide_in(&self, mut answer: Answer) -> Answer {
        let turns = answer.transcript.iter_mut().map(|turn| &mut turn.content);
        for text in turns.chain(&mut answer.reasoning).chain(&mut answer.served_by) {
            *text = self.hide_in_answer(text);
        }
        let hide = if answer.status == Status::ContextOverflow { Self::hide_in_message } else { Self::hide_in_answer };
        Answer { response: hide(self, &answer.response), ..answer }
    }

    pub fn hide_in_json(&self, value: Value) -> Value {
        match value {
            Value::String(text) => self.hide_in_answer(&text).into(),
            Value::Array(list) => list.into_iter().map(|value| self.hide_in_json(value)).collect(),
            Value::Object(map) => map.into_iter().map(|(key, value)| (key, self.hide_in_json(value))).collect(),
            other => other,
        }
    }

    pub fn hide_in_answer(&self, text: &str) -> String {
        self.hide(text, SHORTEST_IN_ANSWER)
    }

    /// A server's complaint as one short line. It is cut last, so that no half of a key is left.
    pub fn hide_in_message(&self, text: &str) -> String {
        let line = self.hide(text, SHORTEST_IN_MESSAGE).split_whitespace().collect::<Vec<_>>().join(" ");
        match line.char_indices().nth(LONGEST_MESSAGE) {
            Some((end, _)) => format!("{}...", &line[..end]),
            None => line,
        }
    }

    fn hide(&self, text: &str, shortest: usize) -> String {
        let secrets = self.0.iter().filter(|secret| secret.len() >= shortest);
        secrets.fold(text.to_owned(), |text, secret| text.replace(secret, MARK))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_hidden_even_where_a_message_is_cut_and_a_placeholder_leaves_answers_alone() {
        let secrets = Secrets::new(["test".to_owned(), "sk-abc/def".to_owned()]);
        assert_eq!(secrets.hide_in_answer("test_a sk-abc/def sk-abc\\/def"), "test_a [hidden] [hidden]");
        assert_eq!(secrets.hide_in_message("bad\n key test"), "bad key [hidden]");
        assert!(secrets.hide_in_message(&format!("{}sk-abc/def", "é".repeat(495))).ends_with("é[hidd..."));
    }
}
