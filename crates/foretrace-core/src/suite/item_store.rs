//! Reading and writing builds, with their items and exclusions.

use anyhow::{Context, Result};
use rusqlite::{Connection, OptionalExtension};

use super::{Build, Exclusion, Item, MeasuredOn, Suite};
use crate::digest::Digest;
use crate::error::{failure, usage};

/// How many keys are read at a time.
const PAGE: usize = 1000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct BuildId(pub(super) i64);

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
        // The index only saves time, so it is no part of the format.
        transaction.execute("CREATE INDEX IF NOT EXISTS items_by_build ON items (build)", [])?;
        transaction.execute("DELETE FROM items WHERE build = ?", [id])?;
        transaction.execute("DELETE FROM exclusions WHERE build = ?", [id])?;
        transaction.execute("DELETE FROM offers WHERE build = ?", [id])?;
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

    /// Writes all of this or none. An equal item of another source, such as a renamed folder, gives way.
    pub fn extend_build(
        &self,
        id: BuildId,
        build: &Build,
        items: &[(Item, Option<MeasuredOn>)],
        exclusions: &[Exclusion],
    ) -> Result<()> {
        let mut db = self.db();
        let transaction = db.transaction()?;
        let write = || {
            transaction.execute("UPDATE builds SET json = ? WHERE id = ?", (serde_json::to_string(build)?, id.0))?;
            items.iter().try_for_each(|(item, measured_on)| insert(&transaction, id, item, measured_on.as_ref()))?;
            for Exclusion { name, reason, detail } in exclusions {
                let mut statement = transaction.prepare_cached("INSERT INTO exclusions VALUES (?, ?, ?, ?)")?;
                statement.execute((id.0, name, reason, detail))?;
            }
            anyhow::Ok(())
        };
        write().context("cannot write to the suite")?;
        transaction.commit().context("cannot write to the suite")
    }

    #[cfg(test)]
    pub fn add_items(&self, build: BuildId, items: &[Item]) -> Result<()> {
        items.iter().try_for_each(|item| insert(&self.db(), build, item, None))
    }

    /// The source of another build from a list of sources that has the item with this id.
    pub fn listed_holder(&self, item: &str, besides: BuildId) -> Result<Option<String>> {
        let query = "SELECT source FROM items JOIN builds ON builds.id = build
                     WHERE items.id = ? AND build != ? AND builds.json ->> '$.listed_as' NOTNULL";
        Ok(self.db().prepare_cached(query)?.query_row((item, besides.0), |row| row.get(0)).optional()?)
    }

    /// Moves every item of one of a build's groups into another.
    pub fn join_groups(&self, build: BuildId, from: &str, into: &str) -> Result<()> {
        self.db()
            .execute(
                "UPDATE items SET item_group = ?2, json = json_set(json, '$.group', ?2)
                 WHERE item_group = ?1 AND build = ?3",
                (from, into, build.0),
            )
            .context("cannot write to the suite")?;
        Ok(())
    }

    pub fn builds(&self) -> Result<Vec<Build>> {
        Ok(self.builds_with_ids()?.into_iter().map(|(_, build)| build).collect())
    }

    pub fn builds_with_ids(&self) -> Result<Vec<(BuildId, Build)>> {
        let db = self.db();
        let mut statement = db.prepare("SELECT id, json FROM builds ORDER BY id")?;
        let rows = statement.query_and_then([], |row| {
            let build = serde_json::from_str(&row.get::<_, String>(1)?).context("the suite holds a damaged build")?;
            Ok((BuildId(row.get(0)?), build))
        })?;
        rows.collect()
    }

    pub fn exclusions(&self) -> Result<Vec<Exclusion>> {
        self.exclusions_of(None)
    }

    /// Those of one build, or of all.
    pub fn exclusions_of(&self, build: impl Into<Option<BuildId>>) -> Result<Vec<Exclusion>> {
        let db = self.db();
        let mut statement =
            db.prepare("SELECT name, reason, detail FROM exclusions WHERE build = ifnull(?, build) ORDER BY rowid")?;
        let rows = statement.query_map([build.into().map(|id| id.0)], |row| {
            Ok(Exclusion { name: row.get(0)?, reason: row.get(1)?, detail: row.get(2)? })
        })?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    /// Every item's key, in the order of the seed.
    pub fn item_keys(&self) -> Result<Vec<ItemKey>> {
        self.item_keys_of(None)
    }

    /// Those of one build, or of all.
    pub fn item_keys_of(&self, build: impl Into<Option<BuildId>>) -> Result<Vec<ItemKey>> {
        let db = self.db();
        let mut statement = db.prepare(
            "SELECT id, task, item_group, prompt_digest FROM items WHERE build = ifnull(?, build) ORDER BY build, rowid",
        )?;
        Ok(statement.query_map([build.into().map(|id| id.0)], key_in)?.collect::<Result<_, _>>()?)
    }

    /// Every item's key and build, in the order of the ids. Only a few are in memory at a time.
    pub fn keys_by_id(&self) -> impl Iterator<Item = Result<(ItemKey, BuildId)>> {
        let mut after = Some(String::new());
        let pages = std::iter::from_fn(move || {
            let page = self.keys_after(&after.take()?);
            after = page.as_ref().ok().and_then(|page| page.last()).map(|(key, _)| key.id.clone());
            Some(page.map_or_else(|error| vec![Err(error)], |page| page.into_iter().map(Ok).collect()))
        });
        pages.flatten()
    }

    fn keys_after(&self, id: &str) -> Result<Vec<(ItemKey, BuildId)>> {
        let db = self.db();
        let query = "SELECT id, task, item_group, prompt_digest, build FROM items WHERE id > ? ORDER BY id LIMIT ?";
        let mut statement = db.prepare_cached(query)?;
        let rows = statement.query_map((id, PAGE), |row| Ok((key_in(row)?, BuildId(row.get(4)?))))?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    /// Those that have items, sorted.
    pub fn tasks(&self) -> Result<Vec<String>> {
        let db = self.db();
        let mut statement = db.prepare("SELECT DISTINCT task FROM items ORDER BY task")?;
        Ok(statement.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
    }

    pub fn item_count(&self, build: BuildId) -> Result<usize> {
        Ok(self.db().query_row("SELECT count(*) FROM items WHERE build = ?", [build.0], |row| row.get(0))?)
    }

    pub fn measured_on(&self, id: &str) -> Result<Option<MeasuredOn>> {
        let json: Option<String> =
            self.db().prepare_cached("SELECT machine FROM items WHERE id = ?")?.query_row([id], |row| row.get(0))?;
        json.map(|json| serde_json::from_str(&json).context("the suite holds a damaged machine")).transpose()
    }

    /// Each task with each machine that measured items of it, and their number.
    pub fn machines(&self) -> Result<Vec<(String, MeasuredOn, usize)>> {
        let db = self.db();
        let mut statement =
            db.prepare("SELECT task, machine, count(*) FROM items WHERE machine NOTNULL GROUP BY task, machine")?;
        let rows = statement.query_and_then([], |row| {
            let machine =
                serde_json::from_str(&row.get::<_, String>(1)?).context("the suite holds a damaged machine")?;
            Ok((row.get(0)?, machine, row.get(2)?))
        })?;
        rows.collect()
    }

    /// For a command that has nothing to do without items.
    pub fn require_items(&self) -> Result<&Self> {
        if !self.db().prepare("SELECT 1 FROM items")?.exists([])? {
            return Err(failure(
                format!("the suite {} has no items", self.folder().display()),
                "Run `foretrace build` for it again: it ends with the reason for each test that gave none.",
            ));
        }
        Ok(self)
    }

    /// Fails if the suite has only some of the items of a build, because that was stopped.
    pub fn require_finished(&self) -> Result<()> {
        for (id, Build { source, task, .. }) in self.builds_with_ids()?.into_iter().filter(|(_, build)| !build.complete)
        {
            let count = self.item_count(id)?;
            if count > 0 {
                return Err(failure(
                    format!(
                        "the suite {} is incomplete: its {task} build of {source} is unfinished, with {count} items so far",
                        self.folder().display()
                    ),
                    "Repeat the `foretrace build` command. It goes on from where it stopped, and --limit ends it sooner.",
                ));
            }
        }
        Ok(())
    }

    pub fn item(&self, id: &str) -> Result<Item> {
        serde_json::from_str(&self.item_json(id)?).with_context(|| format!("the suite holds a damaged item, {id}"))
    }

    /// The item as it is stored.
    pub fn item_json(&self, id: &str) -> Result<String> {
        self.find_item_json(id)?
            .with_context(|| format!("the item {id} has left the suite, which is being built again"))
    }

    pub fn find_item_json(&self, id: &str) -> Result<Option<String>> {
        Ok(self
            .db()
            .prepare_cached("SELECT json FROM items WHERE id = ?")?
            .query_row([id], |row| row.get(0))
            .optional()?)
    }
}

fn key_in(row: &rusqlite::Row) -> rusqlite::Result<ItemKey> {
    Ok(ItemKey { id: row.get(0)?, task: row.get(1)?, group: row.get(2)?, prompt_digest: Digest::from_hex(row.get(3)?) })
}

fn insert(db: &Connection, build: BuildId, item: &Item, measured_on: Option<&MeasuredOn>) -> Result<()> {
    // The id of an item that was measured follows from its content. That of any other is a dataset's.
    let query = "SELECT source FROM items JOIN builds ON builds.id = build
                 WHERE items.id = ? AND build != ? AND prompt_digest != ?";
    let key = (&item.id, build.0, item.prompt_digest.as_str());
    if measured_on.is_none()
        && let Some(source) = db.prepare_cached(query)?.query_row(key, |row| row.get::<_, String>(0)).optional()?
    {
        return Err(usage(
            format!("the suite already has another item with the id {}, from {source}", item.id),
            "Give the programs of each source ids of their own, or keep the sources in separate suites.",
        ));
    }
    let (json, machine) = (serde_json::to_string(item)?, measured_on.map(serde_json::to_string).transpose()?);
    let row = (&item.id, build.0, &item.task, &item.group, item.prompt_digest.as_str(), json, machine);
    db.prepare_cached("INSERT OR REPLACE INTO items VALUES (?, ?, ?, ?, ?, ?, ?)")?.execute(row)?;
    Ok(())
}
