//! Where a bundle, or a list of keys, comes from.

use std::fmt;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use oci_client::Reference;
use pihost_config::plain_text;
use pihost_model::http::{Http, is_on_this_machine};
use pihost_workspace::{Places, read_regular, real_path};
use reqwest::Url;

use crate::archive::MAX_BYTES;
use crate::download::{Progress, download};
use crate::registry::Registry;
use crate::signature::Signer;
use crate::sums::digest;
use crate::version::is_prerelease;

const MAX_KEY_LIST_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug)]
pub enum Source {
    /// An absolute path.
    File(PathBuf),
    Web(Url),
    Registry {
        reference: Reference,
        has_tag: bool,
    },
}

impl Source {
    /// A relative path starts at `places`.
    pub fn parse(written: &str, places: &Places) -> Result<Self> {
        let Some((scheme, rest)) = written.split_once("://") else {
            let path = places.absolute(written);
            // The file itself may be a link to the newest version, which an update should follow afresh.
            let settled = path.parent().zip(path.file_name()).map(|(folder, name)| real_path(folder).join(name));
            return Ok(Self::File(settled.unwrap_or(path)));
        };
        match scheme.to_ascii_lowercase().as_str() {
            "file" => Ok(Self::File(places.absolute(written))),
            "https" | "http" => {
                let url = Url::parse(written).with_context(|| format!("{written} is not a URL"))?;
                ensure!(
                    url.username().is_empty() && url.password().is_none(),
                    "a URL is stored and shown, so it may not hold a user name or a password. Download the file, or \
                     use a registry"
                );
                ensure!(url.scheme() == "https" || is_on_this_machine(&url), "{url} is not encrypted. Use https://");
                Ok(Self::Web(url))
            }
            "oci" => {
                let form = format!("{written} is not of the form oci://HOST/NAME[:TAG], with NAME in lower case");
                // Without a host, it would quietly mean Docker Hub.
                let (host, name) = rest.split_once('/').unwrap_or_default();
                ensure!(host.contains(['.', ':']) || host == "localhost", form);
                let reference = rest.parse().map_err(|_| anyhow!(form))?;
                Ok(Self::Registry { reference, has_tag: name.contains([':', '@']) })
            }
            _ => bail!("{written} is not a file, an https:// URL or an oci:// reference"),
        }
    }

    /// The archive, which is yet to be verified. With `pinned`, it is the one that has that digest.
    pub async fn fetch(&self, pinned: Option<&str>, proxy: Option<&str>, progress: Progress<'_>) -> Result<Vec<u8>> {
        let archive = self.read(MAX_BYTES, pinned, proxy, progress).await?;
        if let Some((pinned, found)) = pinned.map(|pinned| (pinned, digest(&archive))) {
            ensure!(pinned == found, "{self} has the digest {found}, but the lock file pins {pinned}");
        }
        Ok(archive)
    }

    /// The public keys that it lists. There is at least one.
    pub async fn keys(&self, proxy: Option<&str>) -> Result<Vec<Signer>> {
        ensure!(!matches!(self, Self::Registry { .. }), "keys come from a file or an https:// URL");
        let bytes = self.read(MAX_KEY_LIST_BYTES, None, proxy, &mut |_, _| {}).await?;
        let keys = Signer::parse_list(&plain_text(&bytes)).with_context(|| self.to_string())?;
        ensure!(!keys.is_empty(), "{self} lists no keys");
        Ok(keys)
    }

    async fn read(
        &self,
        limit: u64,
        pinned: Option<&str>,
        proxy: Option<&str>,
        progress: Progress<'_>,
    ) -> Result<Vec<u8>> {
        let reading = async {
            match self {
                Self::File(path) => Ok(read_regular(path, limit)?),
                Self::Web(url) => download(url, &Http::new(proxy.map(Into::into)), limit, progress).await,
                Self::Registry { reference, .. } => {
                    Registry::open(reference, proxy).await?.pull(reference, pinned, progress).await
                }
            }
        };
        reading.await.with_context(|| format!("cannot read {self}"))
    }

    /// Pushes `archive` under this tag, or else under its version and `latest`. Gives the sources that now lead to it.
    pub async fn publish(&self, archive: Vec<u8>, name: &str, version: &str, proxy: Option<&str>) -> Result<Vec<Self>> {
        let Self::Registry { reference, has_tag } = self else {
            bail!("only a registry can be published to, as in oci://HOST/NAME. Upload a file as you would any other")
        };
        ensure!(reference.digest().is_none(), "publish to a tag, not to a digest");
        let tagged = |tag: &str| {
            // A tag cannot hold a `+`.
            let written = format!("{}/{}:{}", reference.registry(), reference.repository(), tag.replace('+', "_"));
            written.parse().map_err(|_| anyhow!("the version {version:?} cannot be a tag. Give one, as in NAME:TAG"))
        };
        let references = if *has_tag {
            vec![reference.clone()]
        } else if is_prerelease(version) {
            // Those who follow `latest` have not asked for previews.
            vec![tagged(version)?]
        } else {
            vec![tagged(version)?, tagged("latest")?]
        };
        let pushing = async { Registry::open(reference, proxy).await?.push(&references, archive, name, version).await };
        pushing.await.with_context(|| format!("cannot publish to {self}"))?;
        Ok(references.into_iter().map(|reference| Self::Registry { reference, has_tag: true }).collect())
    }
}

impl fmt::Display for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(formatter),
            Self::Web(url) => url.fmt(formatter),
            Self::Registry { reference, has_tag: true } => write!(formatter, "oci://{reference}"),
            Self::Registry { reference, .. } => {
                write!(formatter, "oci://{}/{}", reference.registry(), reference.repository())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn parse(written: &str) -> Result<String> {
        Source::parse(written, &Places { cwd: "/project".into(), home: "/home".into() })
            .map(|source| source.to_string())
    }

    #[test]
    fn sources_that_could_leak_or_mislead_are_refused() {
        let refused =
            ["http://example.com/a", "https://me:secret@example.com/a", "oci://acme/lint", "ftp://example.com/a"];
        assert!(refused.iter().all(|written| parse(written).is_err()));
        assert_eq!(parse("./a.pibundle").unwrap(), "/project/a.pibundle");
        assert_eq!(parse("oci://localhost:5000/lint").unwrap(), "oci://localhost:5000/lint");
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_stored_source_reads_back_the_same(written in "(oci://|https://|~/)?(a\\.b(:80)?/)?[ab/:@. ]{0,8}") {
            if let Ok(stored) = parse(&written) {
                prop_assert_eq!(parse(&stored).unwrap(), stored);
            }
        }
    }
}
