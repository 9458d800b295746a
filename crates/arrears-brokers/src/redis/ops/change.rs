//! The commands that change a stream or a group.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use arrears_core::message::Messages;
use arrears_core::ops::{Id, Place, Step};
use redis::cmd;

use super::Redis;
use super::facts::{Group, Stream, count, pending};
use crate::Publisher;
use crate::redis::client::{Client, answer};

/// Moves a group, unless a member has read since the plan was made.
pub async fn move_group(client: &mut Client, name: &str, step: &Step) -> Result<()> {
    let key = &step.place.topic;
    let stream = Stream::read(client, key).await?;
    let (group, ahead) = (stream.group(name)?, count(client, key, step.to..stream.log.end).await?);
    let read = stream.added.map(|added| added.saturating_sub(ahead));
    let is_placed = Some(group.position()) == step.from && place(client, key, group, step.to, read).await?;
    ensure!(is_placed, "refused: a member has read since the plan was made. Stop it, and plan again");
    Ok(())
}

/// Without the number of entries `read` by then, Redis would stop reporting the group's lag.
async fn place(client: &mut Client, key: &str, group: &Group, to: i64, read: Option<u64>) -> Result<bool> {
    let mut command = cmd("EVAL");
    command.arg(include_str!("place.lua")).arg(1).arg(key).arg(&group.name).arg(group.last_delivered.to_string());
    command.arg(Id::at(to - 1).to_string()).arg(read.map(|read| ("ENTRIESREAD", read)));
    Ok(client.send(&command).await?)
}

/// Acknowledges what a group's members hold in a stretch.
pub async fn release(client: &mut Client, key: &str, group: &str, stretch: &Range<i64>) -> Result<()> {
    loop {
        let ids: Vec<_> =
            pending(client, key, group, stretch).await?.iter().map(|held| Id::at(held.0).to_string()).collect();
        if ids.is_empty() {
            return Ok(());
        }
        client.send::<u64>(cmd("XACK").arg(key).arg(group).arg(ids)).await?;
    }
}

/// Deletes the entries before `to`. A trim alone would leave members holding entries with no body, and on Redis 7
/// would leave each group's own count of its lag too high for good.
pub async fn trim(client: &mut Client, key: &str, to: i64) -> Result<()> {
    client.send::<u64>(cmd("XTRIM").arg(key).arg("MINID").arg(Id::at(to).to_string())).await?;
    let stream = Stream::read(client, key).await?;
    for group in &stream.groups {
        release(client, key, &group.name, &(0..to)).await?;
        if group.position() < to {
            // A group that has read on meanwhile is past them already.
            place(client, key, group, to, stream.added.map(|added| added.saturating_sub(stream.length))).await?;
        }
    }
    Ok(())
}

impl Publisher for &mut Redis {
    fn send(&mut self, place: &Place, records: Messages<'_>) -> Result<()> {
        let mut commands = redis::Pipeline::with_capacity(records.messages.len());
        for message in records.messages {
            commands.cmd("XADD").arg(&place.topic).arg("NOMKSTREAM").arg("*");
            for (name, value) in &records.headers[message.headers.clone()] {
                commands.arg(name).arg(value.unwrap_or_default());
            }
        }
        for value in self.runtime.block_on(self.client.send_all(&commands))? {
            answer::<Option<String>>(value)?.with_context(|| format!("stream {place} has been deleted"))?;
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}
