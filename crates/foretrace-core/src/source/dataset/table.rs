//! Reads the rows of a JSON, JSON Lines or Parquet file, gzipped or not, without knowing what they mean.
//!
//! The content decides the format, since files named `.json` often hold lines.

use std::fmt::{self, Display};
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::Result;
use encoding_rs::UTF_8;
use flate2::read::MultiGzDecoder;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::Value;

use super::{columns, fields};
use crate::error::usage;
use crate::json::mend;

/// A file is read into memory, and a small gzip file can unpack to any size.
const MAX_BYTES: u64 = 4 << 30;
/// Stands in a JSON string for what is not text. No usable field holds a NUL, so the damage breaks its row if it is in a
/// wanted field, and costs nothing if it is not.
const NOT_TEXT: &str = r"\u0000";
const FORMATS: &str = "The formats that are read are JSON (a list of rows, or an object of them by id), JSON Lines and \
                       Parquet. Convert a table of another format, such as CSV, and unpack a project's archive.";

pub type RowFields = serde_json::Map<String, Value>;

#[derive(Debug, PartialEq)]
pub struct DatasetRow {
    /// Such as `line 3` or `row 3`, from 1.
    pub place: String,
    /// Its key, if the file is an object of rows.
    pub key: Option<String>,
    /// The wanted fields that it has, or why it cannot be read.
    pub fields: Result<RowFields, String>,
}

impl DatasetRow {
    fn new(unit: &str, number: usize, key: Option<String>, value: Result<Value, String>, wanted: &[&str]) -> Self {
        let fields = value.and_then(|value| match value {
            Value::Object(all) => Ok(all.into_iter().filter(|(name, _)| wanted.contains(&name.as_str())).collect()),
            other => Err(format!("it is {}, not an object", fields::kind(&other))),
        });
        Self { place: format!("{unit} {number}"), key, fields }
    }
}

/// Hands over each row in the file's order. It fails if the file as a whole cannot be read, or has no rows.
pub fn read(path: &Path, wanted: &[&str], each: &mut dyn FnMut(DatasetRow)) -> Result<()> {
    content(path).and_then(|bytes| parse(bytes, wanted, each)).map_err(|why| unreadable(path, why))
}

/// A file's bytes, unpacked if it is gzipped.
fn content(path: &Path) -> Result<Vec<u8>, String> {
    let read = |file: File| limited(&file, file.metadata()?.len(), MAX_BYTES);
    let bytes = File::open(path).and_then(read).map_err(|error| error.to_string())?;
    if bytes.starts_with(b"\x1f\x8b") {
        let unpacked = limited(MultiGzDecoder::new(&bytes[..]), 0, MAX_BYTES);
        return unpacked.map_err(|error| format!("it does not unpack: {error}"));
    }
    Ok(bytes)
}

/// The text of a file that need not hold rows.
pub fn text(path: &Path) -> Result<String, String> {
    Ok(UTF_8.decode(&content(path)?).0.into_owned())
}

pub fn unreadable(path: &Path, why: impl Display) -> anyhow::Error {
    usage(format!("cannot read {}: {why}", path.display()), FORMATS)
}

fn parse(bytes: Vec<u8>, wanted: &[&str], each: &mut dyn FnMut(DatasetRow)) -> Result<(), String> {
    let mut count = 0;
    let mut give = |row: DatasetRow| {
        count += 1;
        each(DatasetRow { fields: row.fields.and_then(|fields| fields.into_iter().map(intact).collect()), ..row });
    };
    if bytes.starts_with(columns::MAGIC) {
        columns::read(bytes, wanted, &mut |number, value| give(DatasetRow::new("row", number, None, value, wanted)))?;
    } else if bytes.starts_with(b"version https://git-lfs") {
        return Err("it is a Git LFS pointer, for which `git lfs pull` gets the data".into());
    } else {
        let (text, _, is_damaged) = UTF_8.decode(&bytes);
        let text = if is_damaged { text.replace(char::REPLACEMENT_CHARACTER, NOT_TEXT).into() } else { text };
        json_rows(&text, wanted, NOT_TEXT, &mut give)?;
    }
    if count == 0 { Err("it has no rows".into()) } else { Ok(()) }
}

/// All that `reader` gives, up to `most` bytes. What is known to be larger is refused unread.
pub fn limited(reader: impl Read, known_size: u64, most: u64) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if known_size > most || reader.take(most + 1).read_to_end(&mut bytes)? as u64 > most {
        let size = if most >> 30 > 0 { format!("{} GiB", most >> 30) } else { format!("{} MiB", most >> 20) };
        return Err(std::io::Error::other(format!("it is larger than {size}")));
    }
    Ok(bytes)
}

fn intact((name, value): (String, Value)) -> Result<(String, Value), String> {
    fn has_nul(value: &Value) -> bool {
        match value {
            Value::String(text) => text.contains('\0'),
            Value::Array(values) => values.iter().any(has_nul),
            Value::Object(fields) => fields.values().any(has_nul),
            _ => false,
        }
    }
    if has_nul(&value) { Err(format!("`{name}` holds bytes that are not UTF-8 text")) } else { Ok((name, value)) }
}

/// What a line holds: nothing if it is a comment or a code fence. Files that were joined keep their byte order marks.
pub fn line_content(line: &str) -> &str {
    let line = line.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    if ["#", "//", "```"].iter().any(|start| line.starts_with(start)) { "" } else { line }
}

/// The rows of JSON Lines, or of one JSON value. `half_pair` takes the place of half a surrogate pair.
pub fn json_rows(text: &str, wanted: &[&str], half_pair: &str, each: &mut dyn FnMut(DatasetRow)) -> Result<(), String> {
    let all = text.split('\n').flat_map(|line| line.trim_end_matches('\r').split('\r'));
    let all: Vec<&str> = all.map(line_content).collect();
    let lines: Vec<_> = (1..).zip(all.iter().copied()).filter(|(_, line)| !line.is_empty()).collect();
    let is_object = |(_, line): &(usize, &str)| line.starts_with('{') && line.trim_end_matches(',').ends_with('}');
    let starts_as_lines =
        lines.first().is_some_and(|first| is_object(first) && (lines.len() > 1 || first.1.ends_with(',')));
    if !starts_as_lines && !lines.is_empty() {
        let whole = all.join("\n");
        match document(&whole, wanted).or_else(|_| document(&mend(&whole, half_pair), wanted)) {
            Ok((unit, rows)) => {
                (1..)
                    .zip(rows)
                    .for_each(|(number, (key, row))| each(DatasetRow::new(unit, number, key, Ok(row), wanted)));
                return Ok(());
            }
            // Otherwise it is JSON Lines with a damaged first line.
            Err(failure)
                if lines[0].1 == "[" || lines.iter().filter(|line| is_object(line)).count() * 2 < lines.len() =>
            {
                return Err(format!("it is not JSON: {failure}"));
            }
            Err(_) => {}
        }
    }
    lines
        .into_iter()
        .for_each(|(number, line)| each(DatasetRow::new("line", number, None, line_value(line, half_pair), wanted)));
    Ok(())
}

pub fn line_value(line: &str, half_pair: &str) -> Result<Value, String> {
    let line = line.trim_end_matches(',');
    let value = serde_json::from_str(line).or_else(|_| serde_json::from_str(&mend(line, half_pair)));
    value.map_err(|error| format!("it is not JSON: {}", error.to_string().replace(" at line 1 column", " at column")))
}

type Keyed = Vec<(Option<String>, Value)>;

/// The rows of a text that is a single JSON value.
fn document(text: &str, wanted: &[&str]) -> serde_json::Result<(&'static str, Keyed)> {
    if !text.trim_start().starts_with('{') {
        let rows: Vec<Value> = serde_json::from_str(text)?;
        return Ok(("row", rows.into_iter().map(|row| (None, row)).collect()));
    }
    let mut parser = serde_json::Deserializer::from_str(text);
    let entries = parser.deserialize_map(Entries)?;
    parser.end()?;
    let is_row = entries.iter().any(|(name, value)| wanted.contains(&name.as_str()) && !value.is_object());
    if !is_row && entries.iter().filter(|(_, value)| value.is_object()).count() * 2 >= entries.len() {
        return Ok(("row", entries.into_iter().map(|(key, row)| (Some(key), row)).collect()));
    }
    Ok(("line", vec![(None, Value::Object(entries.into_iter().collect()))]))
}

/// Reads an object's entries in their order and with repeated keys, which a map would hide.
struct Entries;

impl<'de> Visitor<'de> for Entries {
    type Value = Vec<(String, Value)>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}
