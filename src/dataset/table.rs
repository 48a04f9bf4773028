//! Reads the rows of a JSON, JSON Lines or Parquet file, gzipped or not, without knowing what they mean.
//!
//! The content decides the format, since files named `.json` often hold lines.

use std::fmt::{self, Display};
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::Result;
use flate2::read::MultiGzDecoder;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::Value;

use super::{columns, fields};
use crate::error::usage;

/// A file is read into memory, and a small gzip file can unpack to any size.
const MAX_BYTES: u64 = 4 << 30;
const FORMATS: &str = "Name a file of JSON (a list of rows, or an object of them by id), JSON Lines or Parquet.";

pub type Fields = serde_json::Map<String, Value>;

#[derive(Debug, PartialEq)]
pub struct Row {
    /// Such as `line 3` or `row 3`, from 1.
    pub place: String,
    /// Its key, if the file is an object of rows.
    pub key: Option<String>,
    /// The wanted fields that it has, or why it cannot be read.
    pub fields: Result<Fields, String>,
}

/// Hands over each row in the file's order. It fails if the file as a whole cannot be read, or has no rows.
pub fn read(path: &Path, wanted: &[&str], each: &mut dyn FnMut(Row)) -> Result<()> {
    content(path).and_then(|bytes| parse(bytes, wanted, each)).map_err(|why| unreadable(path, why))
}

/// A file's bytes, unpacked if it is gzipped.
pub fn content(path: &Path) -> Result<Vec<u8>, String> {
    let bytes = File::open(path).and_then(limited).map_err(|error| error.to_string())?;
    if bytes.starts_with(b"\x1f\x8b") {
        return limited(MultiGzDecoder::new(&bytes[..])).map_err(|error| format!("it does not unpack: {error}"));
    }
    Ok(bytes)
}

pub fn unreadable(path: &Path, why: impl Display) -> anyhow::Error {
    usage(format!("cannot read {}: {why}", path.display()), FORMATS)
}

fn parse(bytes: Vec<u8>, wanted: &[&str], each: &mut dyn FnMut(Row)) -> Result<(), String> {
    let mut count = 0;
    let mut give = |unit: &str, number: usize, key: Option<String>, value: Result<Value, String>| {
        let fields = value.and_then(|value| match value {
            Value::Object(all) => Ok(all.into_iter().filter(|(name, _)| wanted.contains(&name.as_str())).collect()),
            other => Err(format!("it is {}, not an object", fields::kind(&other))),
        });
        count += 1;
        each(Row { place: format!("{unit} {number}"), key, fields });
    };
    if bytes.starts_with(columns::MAGIC) {
        columns::read(bytes, wanted, &mut |number, row| give("row", number, None, row))?;
    } else if bytes.starts_with(b"version https://git-lfs") {
        return Err("it is a Git LFS pointer, for which `git lfs pull` gets the data".into());
    } else {
        json(&utf8(bytes), &mut give)?;
    }
    if count == 0 { Err("it has no rows".into()) } else { Ok(()) }
}

fn limited(reader: impl Read) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if reader.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
        return Err(std::io::Error::other(format!("it is larger than {} GiB", MAX_BYTES >> 30)));
    }
    Ok(bytes)
}

/// Follows a byte order mark. Bytes that are not UTF-8 stay, so that they break their row and never change a patch.
pub fn utf8(mut bytes: Vec<u8>) -> Vec<u8> {
    match encoding_rs::Encoding::for_bom(&bytes) {
        Some((encoding, length)) if encoding == encoding_rs::UTF_8 => bytes.split_off(length),
        Some((encoding, _)) => encoding.decode(&bytes).0.into_owned().into_bytes(),
        None => bytes,
    }
}

type Give<'a> = &'a mut dyn FnMut(&str, usize, Option<String>, Result<Value, String>);

fn json(text: &[u8], give: Give) -> Result<(), String> {
    let lines = (1..).zip(text.split(|byte| *byte == b'\n')).filter(|(_, line)| !line.trim_ascii().is_empty());
    let is_object = |line: &[u8]| line.trim_ascii().starts_with(b"{") && line.trim_ascii().ends_with(b"}");
    let failure = match document(text) {
        Ok((unit, rows)) => {
            (1..).zip(rows).for_each(|(number, (key, row))| give(unit, number, key, Ok(row)));
            return Ok(());
        }
        Err(failure) => failure,
    };
    // A list whose rows take a line each has commas after them, so most of its lines do not count here.
    let objects = lines.clone().filter(|(_, line)| is_object(line)).count();
    let starts_as_lines = lines.clone().next().is_some_and(|(_, line)| is_object(line));
    if !starts_as_lines && objects * 2 < lines.clone().count() {
        return Err(format!("it is not JSON: {failure}"));
    }
    for (number, line) in lines {
        let row = serde_json::from_slice(line).map_err(|error| {
            format!("it is not JSON: {}", error.to_string().replace(" at line 1 column", " at column"))
        });
        give("line", number, None, row);
    }
    Ok(())
}

type Keyed = Vec<(Option<String>, Value)>;

/// The rows of a text that is a single JSON value.
fn document(text: &[u8]) -> serde_json::Result<(&'static str, Keyed)> {
    if !text.trim_ascii_start().starts_with(b"{") {
        let rows: Vec<Value> = serde_json::from_slice(text)?;
        return Ok(("row", rows.into_iter().map(|row| (None, row)).collect()));
    }
    let mut parser = serde_json::Deserializer::from_slice(text);
    let entries = parser.deserialize_map(Entries)?;
    parser.end()?;
    if entries.iter().filter(|(_, value)| value.is_object()).count() * 2 >= entries.len() {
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
