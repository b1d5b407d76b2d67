//! One pool's three JetStream streams.
//!
//! They are read through their leaders, and never as key-value buckets, whose replicas may answer with old values.

use std::time::Duration;

use anyhow::{Context as _, Result};
use async_nats::HeaderMap;
use async_nats::header::{NATS_EXPECTED_LAST_SUBJECT_SEQUENCE, NATS_MESSAGE_ID};
use async_nats::jetstream::Context;
use async_nats::jetstream::context::PublishErrorKind;
use async_nats::jetstream::stream::{Config, LastRawMessageErrorKind, RetentionPolicy, Stream};
use futures_util::TryStreamExt;
use pihost_workspace::hex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use crate::settings::Limits;

#[derive(Clone, Copy)]
pub(super) enum Kind {
    /// Prompts, until their peers take them.
    Mail,
    /// For each prompt that has been taken: by whom, and then its answer.
    Work,
    /// The card under each name, until its heartbeats stop.
    Peers,
}

impl Kind {
    fn name(self) -> &'static str {
        ["mail", "work", "peers"][self as usize]
    }
}

pub(super) struct Streams {
    jetstream: Context,
    pool: String,
}

/// Any text as one token of a subject. Plain names stay readable.
pub(super) fn token(text: &str) -> String {
    let is_plain = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    if is_plain { text.into() } else { format!("_{}", hex(&Sha256::digest(text)[..16])) }
}

impl Streams {
    pub fn new(jetstream: Context, pool: &str) -> Self {
        Self { jetstream, pool: token(pool) }
    }

    fn name(&self, kind: Kind) -> String {
        format!("pihost-{}-{}", self.pool, kind.name())
    }

    pub fn subject(&self, kind: Kind, key: &str) -> String {
        format!("pihost.{}.{}.{key}", self.pool, kind.name())
    }

    /// A live peer answers requests here. It is in no stream.
    pub fn doorbell(&self, session: &str) -> String {
        format!("pihost.{}.ping.{}", self.pool, token(session))
    }

    pub async fn create(&self, limits: &Limits, num_replicas: usize) -> Result<()> {
        for (kind, retention, max_age, max_messages_per_subject) in [
            (Kind::Mail, RetentionPolicy::WorkQueue, limits.lifetime, -1),
            (Kind::Work, RetentionPolicy::Limits, 2 * limits.lifetime, 1),
            (Kind::Peers, RetentionPolicy::Limits, limits.offline_after, 1),
        ] {
            let config = Config {
                name: self.name(kind),
                subjects: vec![self.subject(kind, ">")],
                retention,
                max_age,
                max_messages_per_subject,
                duplicate_window: max_age.min(Duration::from_secs(120)),
                num_replicas,
                ..Config::default()
            };
            self.jetstream.get_or_create_stream(config).await.context("cannot open the pool in JetStream")?;
        }
        Ok(())
    }

    pub async fn stream(&self, kind: Kind) -> Result<Stream<()>> {
        Ok(self.jetstream.get_stream_no_info(self.name(kind)).await?)
    }

    pub async fn keys(&self, kind: Kind) -> Result<Vec<String>> {
        let subjects = self.stream(kind).await?.info_with_subjects(self.subject(kind, ">")).await?;
        Ok(subjects.map_ok(|(subject, _)| subject[self.subject(kind, "").len()..].to_owned()).try_collect().await?)
    }

    /// The value, unless it is missing or unreadable, and its revision, which is 0 if it is missing.
    pub async fn read<T: DeserializeOwned>(&self, kind: Kind, key: &str) -> Result<(Option<T>, u64)> {
        match self.stream(kind).await?.get_last_raw_message_by_subject(&self.subject(kind, key)).await {
            Ok(stored) => Ok((serde_json::from_slice(&stored.payload).ok(), stored.sequence)),
            Err(error) if error.kind() == LastRawMessageErrorKind::NoMessageFound => Ok((None, 0)),
            Err(error) => Err(error.into()),
        }
    }

    /// Stores `value` if the key is still at `revision`, and says whether it was.
    pub async fn swap(&self, kind: Kind, key: &str, value: &(impl Serialize + Sync), revision: u64) -> Result<bool> {
        let mut headers = HeaderMap::new();
        headers.insert(NATS_EXPECTED_LAST_SUBJECT_SEQUENCE, revision.to_string());
        self.publish(kind, key, value, headers).await
    }

    /// Stores `value` once, however often it is sent under that id.
    pub async fn add(&self, kind: Kind, key: &str, value: &(impl Serialize + Sync), id: &str) -> Result<()> {
        let mut headers = HeaderMap::new();
        headers.insert(NATS_MESSAGE_ID, id);
        self.publish(kind, key, value, headers).await.map(drop)
    }

    async fn publish(
        &self,
        kind: Kind,
        key: &str,
        value: &(impl Serialize + Sync),
        headers: HeaderMap,
    ) -> Result<bool> {
        let (subject, payload) = (self.subject(kind, key), serde_json::to_vec(value)?);
        match self.jetstream.publish_with_headers(subject, headers, payload.into()).await?.await {
            Ok(_) => Ok(true),
            Err(error) if error.kind() == PublishErrorKind::WrongLastSequence => Ok(false),
            Err(error) => Err(error.into()),
        }
    }
}
