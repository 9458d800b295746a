//! The settings under which Redis loses a stream.

use anyhow::Result;
use arrears_core::ops::{Hazard, Peril};
use arrears_core::time::MILLISECOND;
use arrears_core::words::duration;
use redis::{InfoDict, cmd};

use crate::redis::client::{Client, answer};

/// `readers` are streams, each with one of its groups.
pub async fn find(client: &mut Client, readers: &[(String, String)]) -> Result<Vec<Hazard>> {
    let info: InfoDict = client.read(&cmd("INFO")).await?;
    let policy = info.get::<String>("maxmemory_policy").filter(|_| info.get::<u64>("maxmemory") != Some(0));
    let mut commands = redis::pipe();
    readers.iter().for_each(|(key, _)| _ = commands.cmd("PTTL").arg(key));
    let mut hazards = Vec::new();
    for ((topic, group), left) in readers.iter().zip(client.read_all(&commands).await?) {
        let mut add = |peril, setting, fix| {
            hazards.push(Hazard { topic: topic.clone(), group: group.clone(), peril, setting, fix })
        };
        let left_ms = answer::<i64>(left)?;
        if left_ms >= 0 {
            let setting = format!("the key expires in {}", duration(left_ms.saturating_mul(MILLISECOND)));
            add(Peril::QueueExpiry, setting, "Run PERSIST on the key, and stop whatever sets its time to live.");
        }
        if let Some(policy) = policy.as_ref().filter(|policy| policy.starts_with("allkeys")) {
            add(
                Peril::Volatile,
                format!("maxmemory-policy {policy} evicts whole streams"),
                "Set maxmemory-policy noeviction.",
            );
        }
        if info.get::<u8>("aof_enabled") == Some(0) {
            let setting = "with appendonly no, a crash takes all since the last snapshot".to_owned();
            add(Peril::Volatile, setting, "Set appendonly yes.");
        }
    }
    Ok(hazards)
}
