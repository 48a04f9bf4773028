//! Reading and writing builds, with their items and exclusions.

use anyhow::{Context, Result};
use rusqlite::OptionalExtension;

use super::{Build, Exclusion, Item, Suite};
use crate::digest::Digest;
use crate::error::failure;

#[derive(Debug, Clone, Copy)]
pub struct BuildId(i64);

/// What identifies an item, without its bulk.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ItemKey {
    pub id: String,
    pub task: String,
    pub group: String,
    pub prompt_digest: Digest,
}

impl Suite {
    /// Makes `build` the latest of its source and task, with no items yet.
    /// The work and the answers behind the earlier items stay, so building them again costs nothing.
    pub fn begin_build(&self, build: &Build) -> Result<BuildId> {
        let mut db = self.db();
        let transaction = db.transaction()?;
        let id = transaction
            .query_row(
                "INSERT INTO builds (source, task, json) VALUES (?, ?, ?)
                 ON CONFLICT DO UPDATE SET json = excluded.json RETURNING id",
                (&build.source, &build.task, serde_json::to_string(build)?),
                |row| row.get(0),
            )
            .context("cannot write to the suite")?;
        transaction.execute("DELETE FROM items WHERE build = ?", [id])?;
        transaction.execute("DELETE FROM exclusions WHERE build = ?", [id])?;
        transaction.commit().context("cannot write to the suite")?;
        Ok(BuildId(id))
    }

    pub fn update_build(&self, id: BuildId, build: &Build) -> Result<()> {
        let json = serde_json::to_string(build)?;
        self.db()
            .execute("UPDATE builds SET json = ? WHERE id = ?", (json, id.0))
            .context("cannot write to the suite")?;
        Ok(())
    }

    /// Adds all of the items or none. An equal item of another source, such as a renamed folder, gives way.
    pub fn add_items(&self, build: BuildId, items: &[Item]) -> Result<()> {
        let mut db = self.db();
        let transaction = db.transaction()?;
        for item in items {
            let json = serde_json::to_string(item)?;
            transaction
                .prepare_cached("INSERT OR REPLACE INTO items VALUES (?, ?, ?, ?, ?, ?)")?
                .execute((&item.id, build.0, &item.task, &item.group, item.prompt_digest.as_str(), json))
                .context("cannot write to the suite")?;
        }
        transaction.commit().context("cannot write to the suite")
    }

    /// Moves every item of one group into another.
    pub fn join_groups(&self, from: &str, into: &str) -> Result<()> {
        self.db()
            .execute(
                "UPDATE items SET item_group = ?2, json = json_set(json, '$.group', ?2) WHERE item_group = ?1",
                (from, into),
            )
            .context("cannot write to the suite")?;
        Ok(())
    }

    pub fn add_exclusion(&self, build: BuildId, exclusion: &Exclusion) -> Result<()> {
        self.db()
            .prepare_cached("INSERT INTO exclusions VALUES (?, ?, ?, ?)")?
            .execute((build.0, &exclusion.name, &exclusion.reason, &exclusion.detail))
            .context("cannot write to the suite")?;
        Ok(())
    }

    pub fn builds(&self) -> Result<Vec<Build>> {
        let db = self.db();
        let mut statement = db.prepare("SELECT json FROM builds ORDER BY id")?;
        let rows = statement.query_map([], |row| row.get::<_, String>(0))?;
        rows.map(|json| serde_json::from_str(&json?).context("the suite holds a damaged build")).collect()
    }

    pub fn exclusions(&self) -> Result<Vec<Exclusion>> {
        let db = self.db();
        let mut statement = db.prepare("SELECT name, reason, detail FROM exclusions ORDER BY rowid")?;
        let rows = statement
            .query_map([], |row| Ok(Exclusion { name: row.get(0)?, reason: row.get(1)?, detail: row.get(2)? }))?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    /// Every item's key, in the order of the seed.
    pub fn item_keys(&self) -> Result<Vec<ItemKey>> {
        let db = self.db();
        let mut statement =
            db.prepare("SELECT id, task, item_group, prompt_digest FROM items ORDER BY build, rowid")?;
        let rows = statement.query_map([], |row| {
            Ok(ItemKey {
                id: row.get(0)?,
                task: row.get(1)?,
                group: row.get(2)?,
                prompt_digest: Digest::from_hex(row.get(3)?),
            })
        })?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    /// The same, for a command that has nothing to do without items.
    pub fn require_items(&self) -> Result<Vec<ItemKey>> {
        let keys = self.item_keys()?;
        if keys.is_empty() {
            return Err(failure(
                format!("the suite {} has no items", self.folder().display()),
                "Run `foretrace build` for it again: it ends with the reason for each test that gave none.",
            ));
        }
        Ok(keys)
    }

    pub fn item(&self, id: &str) -> Result<Item> {
        let json: Option<String> = self
            .db()
            .prepare_cached("SELECT json FROM items WHERE id = ?")?
            .query_row([id], |row| row.get(0))
            .optional()?;
        let json = json.with_context(|| format!("the item {id} has left the suite, which is being built again"))?;
        serde_json::from_str(&json).with_context(|| format!("the suite holds a damaged item, {id}"))
    }
}
