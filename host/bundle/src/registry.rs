//! OCI registries. A bundle is an artifact with one layer, which is the archive as it is.

use std::collections::BTreeMap;
use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail};
use docker_credential::{CredentialRetrievalError, DockerCredential};
use futures_util::StreamExt;
use oci_client::client::{ClientConfig, ClientProtocol, Config, ImageLayer};
use oci_client::errors::OciDistributionError;
use oci_client::manifest::{OCI_IMAGE_MEDIA_TYPE, OciImageManifest, OciManifest};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference, RegistryOperation};
use pihost_config::read_text;
use pihost_model::http::{Http, causes, is_on_this_machine};
use reqwest::{StatusCode, Url};
use tokio::time::timeout;

use crate::archive::MAX_BYTES;
use crate::download::{Body, PATIENCE, Progress};

const ARTIFACT_TYPE: &str = "application/vnd.pihost.bundle.v1";
const LAYER_TYPE: &str = "application/vnd.pihost.bundle.v1.tar+gzip";
const EMPTY_CONFIG_TYPE: &str = "application/vnd.oci.empty.v1+json";
/// The user name under which a registry that issues identity tokens, as Azure's does, takes one as a password.
const TOKEN_USER: &str = "00000000-0000-0000-0000-000000000000";

pub(crate) struct Registry {
    client: Client,
    host: String,
    /// The user's credentials, or why there are none.
    login: Result<RegistryAuth>,
}

impl Registry {
    pub async fn open(reference: &Reference, proxy: Option<&str>) -> Result<Self> {
        let host = reference.registry();
        let root = Url::parse(&format!("http://{host}/v2/"))?;
        let mut config = ClientConfig {
            user_agent: concat!("pihost/", env!("CARGO_PKG_VERSION")),
            connect_timeout: Some(PATIENCE),
            https_proxy: proxy.map(Into::into),
            no_proxy: env::var("NO_PROXY").or_else(|_| env::var("no_proxy")).ok(),
            ..ClientConfig::default()
        };
        if is_on_this_machine(&root) {
            // A proxy that is never used is the only way to have this client ignore the environment's.
            (config.https_proxy, config.http_proxy) = (None, Some(root.to_string()));
            config.no_proxy = root.host_str().map(|host| host.trim_matches(['[', ']']).into());
            if speaks_plain_http(root).await {
                config.protocol = ClientProtocol::Http;
            }
        }
        #[expect(deprecated, reason = "as for the model's client")]
        let crypto = rustls::crypto::ring::default_provider();
        // It fails only if one is installed already.
        let _ = crypto.install_default();
        let client = Client::try_from(config).map_err(|error| anyhow!(causes(&error)))?;
        Ok(Self { client, host: host.into(), login: docker_login(host) })
    }

    fn auth(&self) -> &RegistryAuth {
        self.login.as_ref().unwrap_or(&RegistryAuth::Anonymous)
    }

    async fn ask<T>(&self, request: impl Future<Output = Result<T, OciDistributionError>>) -> Result<T> {
        timeout(PATIENCE, request).await.context("the registry did not answer")?.map_err(|error| self.explain(&error))
    }

    fn explain(&self, error: &OciDistributionError) -> anyhow::Error {
        use OciDistributionError::{AuthenticationFailure, RequestError, ServerError, UnauthorizedError};
        let host = &self.host;
        match (error, &self.login) {
            (UnauthorizedError { .. } | AuthenticationFailure(_) | ServerError { code: 401 | 403, .. }, login) => {
                let why =
                    login.as_ref().map_or_else(|why| format!("{why:#}"), |_| "it refused your credentials".into());
                anyhow!("the registry denied access: {why}. Check the name, or run `docker login {host}`")
            }
            (RequestError(error), _) => anyhow!(causes(error)),
            _ => anyhow!("{error}"),
        }
    }

    /// With `pinned`, the archive that has that digest, wherever the tag points by now.
    pub async fn pull(&self, reference: &Reference, pinned: Option<&str>, progress: Progress<'_>) -> Result<Vec<u8>> {
        self.ask(self.client.auth(reference, self.auth(), RegistryOperation::Pull)).await?;
        let digest = match pinned {
            Some(digest) => format!("sha256:{digest}"),
            None => layer_digest(self.ask(self.client.pull_manifest(reference, self.auth())).await?.0)?,
        };
        // The stream ends in an error if what arrived has another digest.
        let mut pieces = self.ask(self.client.pull_blob_stream(reference, digest.as_str())).await?;
        let mut body = Body::new(pieces.content_length, MAX_BYTES, progress)?;
        while let Some(piece) = timeout(PATIENCE, pieces.next()).await.context("the download stalled")? {
            let piece = piece.map_err(|error| body.failure(&error))?;
            body.add(&piece)?;
        }
        Ok(body.bytes)
    }

    /// `references` differ only in their tags.
    pub async fn push(&self, references: &[Reference], archive: Vec<u8>, name: &str, version: &str) -> Result<()> {
        let Some((first, others)) = references.split_first() else { return Ok(()) };
        let note =
            |key: &str, value: String| Some(BTreeMap::from([(format!("org.opencontainers.image.{key}"), value)]));
        let layers = [ImageLayer::new(archive, LAYER_TYPE.into(), note("title", format!("{name}.pibundle")))];
        let config = Config::new(&b"{}"[..], EMPTY_CONFIG_TYPE.into(), None);
        let manifest = OciImageManifest {
            media_type: Some(OCI_IMAGE_MEDIA_TYPE.into()),
            artifact_type: Some(ARTIFACT_TYPE.into()),
            ..OciImageManifest::build(&layers, &config, note("version", version.into()))
        };
        self.ask(self.client.auth(first, self.auth(), RegistryOperation::Push)).await?;
        // An upload takes as long as the user's line needs.
        let pushed = self.client.push(first, &layers, config, self.auth(), Some(manifest.clone())).await;
        pushed.map_err(|error| self.explain(&error))?;
        for reference in others {
            self.ask(self.client.push_manifest(reference, &manifest.clone().into())).await?;
        }
        Ok(())
    }
}

/// Like Docker, we let a registry on this machine do without TLS. One that has it drops this request or answers 400.
async fn speaks_plain_http(root: Url) -> bool {
    let http = Http::default();
    let Ok(client) = http.client(&root) else { return false };
    client.get(root).timeout(PATIENCE).send().await.is_ok_and(|answer| answer.status() != StatusCode::BAD_REQUEST)
}

/// Other tools push a file under a type of their own choosing, so a lone layer is taken whatever it is called.
fn layer_digest(manifest: OciManifest) -> Result<String> {
    let layers = if let OciManifest::Image(image) = manifest { image.layers } else { Vec::new() };
    let layer = layers.iter().find(|layer| layer.media_type == LAYER_TYPE || layers.len() == 1);
    Ok(layer.context("it is an image or an index, and not a bundle")?.digest.clone())
}

/// From Docker's `config.json`, or from the credential helper that it names.
fn docker_login(host: &str) -> Result<RegistryAuth> {
    let named = env::var_os("DOCKER_CONFIG").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    let file = named.or_else(|| Some(env::home_dir()?.join(".docker"))).unwrap_or_default().join("config.json");
    let text = read_text(&file)?.context("you are not logged in")?;
    let server = if host == "docker.io" { "https://index.docker.io/v1/" } else { host };
    match docker_credential::get_credential_from_reader(text.as_bytes(), server) {
        Ok(DockerCredential::UsernamePassword(user, password)) => Ok(RegistryAuth::Basic(user, password)),
        Ok(DockerCredential::IdentityToken(token)) => Ok(RegistryAuth::Basic(TOKEN_USER.into(), token)),
        Err(CredentialRetrievalError::NoCredentialConfigured) => bail!("you are not logged in"),
        Err(error) => {
            let words = error.to_string().split_whitespace().collect::<Vec<_>>().join(" ");
            bail!("{} gave no credentials ({words})", file.display())
        }
    }
}
