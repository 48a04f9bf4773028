//! Stores answers that were made elsewhere: a line of JSON for each, all of them or none.

use std::collections::{BTreeMap, HashMap};
use std::io::Read;

use anyhow::Result;
use serde_json::Value;

use super::Access;
use crate::error::usage;
use crate::source::dataset::table::{self, DatasetRow, RowFields};
use crate::suite::{Answer, Status, Suite};

const MAX_FILE_BYTES: u64 = 512 << 20;
/// What is left of an emoji inside which a response was cut.
const HALF_PAIR: &str = "\u{fffd}";
const SHAPE: &str = r#"Write each answer on one line, as {"id": "...", "response": "..."}. Nothing was imported."#;

/// What became of a file's lines.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct ImportSummary {
    pub new: usize,
    /// Answers that the suite had already.
    pub unchanged: usize,
    /// Answers that took the place of a different one.
    pub replaced: usize,
    /// The id of each line that names no item.
    pub unknown: Vec<String>,
    /// Items that the model has still not answered.
    pub unanswered: usize,
}

/// A row's id and response.
fn answer(mut fields: RowFields) -> Result<(String, String), String> {
    let Value::String(id) = fields.remove("id").ok_or("it has no \"id\"")? else {
        return Err("its id is not a string".into());
    };
    let response = match fields.remove("response").ok_or("it has no \"response\"")? {
        Value::String(text) => text,
        // Tools for structured output keep the response parsed.
        parsed @ Value::Object(_) => parsed.to_string(),
        Value::Null => return Err("its response is null; write \"\" to score it as wrong, or remove it".into()),
        _ => return Err("its response is neither a string nor an object".into()),
    };
    Ok((id.trim().to_owned(), response))
}

/// Stores the answers in `input`, which messages call `file`, as those of the model `name`.
pub fn import(suite: &Suite, name: &str, file: &str, input: impl Read) -> Result<ImportSummary> {
    let keys = suite.require_items()?.item_keys()?;
    let prompts: HashMap<_, _> = keys.iter().map(|key| (key.id.as_str(), &key.prompt_digest)).collect();
    let mut imported = ImportSummary::default();
    let mut samples = HashMap::new();
    let mut answers = BTreeMap::new();
    let bytes = table::limited(input, 0, MAX_FILE_BYTES).map_err(|error| {
        let hint = "Name a file of answers, or - for stdin. Split a large one, keeping the lines of an id together.";
        usage(format!("cannot read {file}: {error}"), hint)
    })?;
    for (id, response) in parse(&bytes, file)? {
        match prompts.get(id.as_str()) {
            Some(&prompt) => {
                let sample = samples.entry(id).and_modify(|sample| *sample += 1).or_insert(0u32);
                answers.insert((prompt, *sample), Answer::new(Status::Answered, response));
            }
            None => imported.unknown.push(id),
        }
    }
    if answers.is_empty() {
        return Ok(imported);
    }
    let model = suite.register_model(name, &serde_json::json!({"imported": true}), Access::Prompt.name())?;
    let mut changed = Vec::new();
    for ((prompt, sample), answer) in answers {
        match suite.answer(&model, prompt, sample)? {
            Some(stored) if stored == answer => {
                imported.unchanged += 1;
                continue;
            }
            Some(_) => imported.replaced += 1,
            None => imported.new += 1,
        }
        changed.push((prompt.clone(), sample, answer));
    }
    suite.put_answers(&model, &changed)?;
    let receipts = suite.receipts(&model)?;
    imported.unanswered = keys.iter().filter(|key| !receipts.contains_key(&(key.prompt_digest.clone(), 0))).count();
    Ok(imported)
}

/// One line's id and response, or why it has none. `None` for a blank line or a remark.
pub fn read_line(line: &str) -> Option<Result<(String, String), String>> {
    let value = table::line_value(Some(table::line_content(line)).filter(|line| !line.is_empty())?, HALF_PAIR);
    Some(
        value.and_then(
            |value| if let Value::Object(row) = value { answer(row) } else { Err("it is not an object".into()) },
        ),
    )
}

/// Each answer's id and response.
fn parse(bytes: &[u8], file: &str) -> Result<Vec<(String, String)>> {
    let (text, encoding, is_damaged) = encoding_rs::UTF_8.decode(bytes);
    if is_damaged {
        let line = text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default().split('\n').count();
        let message = format!("line {line} of {file} is not {} text", encoding.name());
        return Err(usage(message, "Save the file as UTF-8. Nothing was imported."));
    }
    let mut rows = Vec::new();
    table::json_rows(&text, &["id", "response"], HALF_PAIR, &mut |row| rows.push(row))
        .map_err(|why| usage(format!("cannot read {file}: {why}"), SHAPE))?;
    if rows.is_empty() {
        return Err(usage(format!("{file} holds no answers"), SHAPE));
    }
    let read = |DatasetRow { place, fields, .. }| {
        fields.and_then(answer).map_err(|why| usage(format!("{place} of {file} is not an answer: {why}"), SHAPE))
    };
    rows.into_iter().map(read).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn answers(bytes: &[u8]) -> Result<Vec<(String, String)>> {
        parse(bytes, "f")
    }

    #[test]
    fn a_bad_line_is_named_with_its_cause() {
        for (bad, cause) in [
            (&br#"{"id": "a"}"#[..], "no \"response\""),
            (br#"{"id": "a", "response": null}"#, "is null"),
            (br#"{"id": "a", "response": 1}"#, "neither a string"),
            (br#"{"id": 1, "response": ""}"#, "id is not a string"),
            (br#"{"id": "a", "response": "cut"#, "EOF while parsing a string"),
            (br#"["a", "b"]"#, "a list, not an object"),
            (b"{\"id\": \"a\", \"response\": \"caf\xe9\"}", "not UTF-8"),
            (format!(r#"{{"id": "a", "response": {}"#, "[".repeat(100_000)).as_bytes(), "recursion limit"),
        ] {
            let message = answers(&[br#"{"id": "a", "response": ""}"#, &b"\r\n\r\n"[..], bad].concat()).unwrap_err();
            assert!(message.to_string().starts_with("line 3 of f") && message.to_string().contains(cause), "{message}");
        }
        assert_eq!(answers(b"\xef\xbb\xbf\n").unwrap_err().to_string(), "f holds no answers");
    }

    #[test]
    fn a_parsed_response_becomes_text_and_other_keys_are_ignored() {
        let read = answers(br#"{"id": "a", "cost": [1], "response": {"wall_ms": 2}}"#).unwrap();
        assert_eq!(read, [("a".into(), r#"{"wall_ms":2}"#.into())]);
    }

    #[test]
    fn a_list_remarks_and_commas_read_like_plain_lines() {
        let (a, b) = (r#"{"id": "a", "response": "// 1", "cost": NaN}"#, r#"{"id": "b", "response": "2"}"#);
        for text in [format!("[{a}, {b}]"), format!("```json\n[\n{a},\n{b}\n]\n```"), format!("# x\n{a},\n// y\n{b},")]
        {
            assert_eq!(answers(text.as_bytes()).unwrap(), [("a".into(), "// 1".into()), ("b".into(), "2".into())]);
        }
        let message = answers(format!("[\n{a},\n{b} {b}\n]").as_bytes()).unwrap_err().to_string();
        assert!(message.starts_with("cannot read f") && message.contains("at line 3"), "{message}");
    }

    proptest! {
           #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

           #[test]
           fn a_file_reads_the_same_however_it_was_saved(
               written in prop::collection::vec(("[0-9a-f]{4}", "(?s).{0,20}"), 1..4),
               start in "\u{feff}?",
               ending in " ?(\n|\r\n|\r){1,3}",
               encoding in 0..3,
           ) {
               let line = |(id, response): &(String, String)| serde_json::json!({"id": id, "response": response}).to_string();
               // UTF-16 is known only by its mark.
    let text = if encoding == 0 { start } else { "\u{feff}".into() } + &written.iter().map(|answer| line(answer) + &ending).collect::<String>();
               let bytes: Vec<u8> = match encoding {
                   0 => text.into_bytes(),
                   1 => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
                   _ => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
               };
               prop_assert_eq!(answers(&bytes).unwrap(), written);
           }
       }
}
