//! Reads JSON as Python writes it, which is how most servers, datasets and files of answers are written.
//!
//! Python allows two things that JSON parsers refuse: `NaN` and `Infinity`, and half of a surrogate pair, which is
//! left where a response was cut inside an emoji.

use serde::de::DeserializeOwned;

/// The first become null and the second U+FFFD.
pub fn parse<T: DeserializeOwned>(text: &str) -> serde_json::Result<T> {
    serde_json::from_str(text).or_else(|_| serde_json::from_str(&mend(text, "\u{fffd}")))
}

/// Makes JSON of it, with `stand_in` for each half of a pair.
pub fn mend(text: &str, stand_in: &str) -> String {
    let mut mended = String::with_capacity(text.len());
    let mut rest = text;
    let mut in_string = false;
    while let Some(first) = rest.chars().next() {
        let (length, replacement) = match first {
            '\\' => match (code_unit(rest), rest.get(6..).and_then(code_unit)) {
                (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => (12, None),
                (Some(0xd800..0xe000), _) => (6, Some(stand_in)),
                _ => (rest.ceil_char_boundary(2), None),
            },
            '"' => {
                in_string = !in_string;
                (1, None)
            }
            _ => match ["NaN", "Infinity", "-Infinity"].iter().find(|word| !in_string && rest.starts_with(**word)) {
                Some(word) => (word.len(), Some("null")),
                None => (first.len_utf8(), None),
            },
        };
        mended.push_str(replacement.unwrap_or(&rest[..length]));
        rest = &rest[length..];
    }
    mended
}

/// The value of the `\uXXXX` that starts the text.
fn code_unit(text: &str) -> Option<u16> {
    u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn what_only_python_allows_is_read_and_the_rest_is_kept() {
        let text = r#"[NaN, -Infinity, "NaN \" NaN \\ud83d \ud83d\ude00 \ude00 \ud83d", Infinity]"#;
        let expected = json!([null, null, "NaN \" NaN \\ud83d 😀 \u{fffd} \u{fffd}", null]);
        assert_eq!(parse::<Value>(text).unwrap(), expected);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn valid_json_is_left_alone_and_nothing_else_panics(text in r#"(\\|"|u|d83d|de00|NaN|é|\x01){0,12}"#) {
            let valid = json!([text, text]).to_string();
            prop_assert_eq!(&mend(&valid, "?"), &valid);
            prop_assert!(mend(&text, "?").len() <= 2 * text.len());
        }
    }
}
