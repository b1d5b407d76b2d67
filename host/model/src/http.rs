//! The process's HTTP clients: the system's proxies and certificates, and no redirects.

use std::error::Error;
use std::net::IpAddr;
use std::sync::{Arc, LazyLock, Once, OnceLock};
use std::time::Duration;

use reqwest::Url;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, CryptoProvider};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{DigitallySignedStruct, SignatureScheme};
use rustls_platform_verifier::Verifier;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

/// Connection pools, made on first use.
#[derive(Default)]
pub struct Http {
    /// Used in place of the environment's proxy variables.
    proxy: Option<String>,
    remote: OnceLock<Result<reqwest::Client, String>>,
    loopback: OnceLock<Result<reqwest::Client, String>>,
}

impl Http {
    pub fn new(proxy: Option<String>) -> Self {
        Self { proxy, ..Self::default() }
    }

    /// The client for `url`. A server on this machine is never reached through a proxy.
    pub fn client(&self, url: &Url) -> Result<&reqwest::Client, String> {
        static READING: Once = Once::new();
        if url.scheme() == "https" {
            // The roots are then read while the name is looked up and the connection is made.
            READING.call_once(|| _ = std::thread::Builder::new().spawn(|| VERIFIER.is_ok()));
        }
        let local = is_on_this_machine(url);
        let slot = if local { &self.loopback } else { &self.remote };
        slot.get_or_init(|| {
            self.builder(local).and_then(|builder| Ok(builder.build()?)).map_err(|error| causes(&*error))
        })
        .as_ref()
        .map_err(String::clone)
    }

    /// As `client`, but it follows a redirect that stays on the same origin, as from `/mcp` to `/mcp/`.
    pub fn client_within_origin(&self, url: &Url) -> Result<reqwest::Client, String> {
        let policy = reqwest::redirect::Policy::custom(|attempt| match attempt.previous() {
            earlier @ [first, ..] if earlier.len() <= 5 && first.origin() == attempt.url().origin() => attempt.follow(),
            _ => attempt.stop(),
        });
        let builder = self.builder(is_on_this_machine(url));
        builder.and_then(|builder| Ok(builder.redirect(policy).build()?)).map_err(|error| causes(&*error))
    }

    /// A client that reaches `url`'s host only at addresses that are public, as they are now.
    pub async fn public_client(&self, url: &Url) -> Result<reqwest::Client, String> {
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        // With no address, only a proxy can reach it.
        let found: Vec<_> = tokio::net::lookup_host((host, 0)).await.into_iter().flatten().collect();
        let is_local_name = host.trim_end_matches('.').rsplit('.').next() == Some("localhost");
        if is_local_name || found.iter().any(|address| !is_public(address.ip())) {
            let origin = url.origin().ascii_serialization();
            return Err(format!(
                "{host} is on this machine or a private network. To allow it, add \"{origin}\" to pihost.sites in settings.json"
            ));
        }
        self.builder(false)
            .and_then(|builder| Ok(builder.resolve_to_addrs(host, &found).build()?))
            .map_err(|error| causes(&*error))
    }

    fn builder(&self, local: bool) -> Result<reqwest::ClientBuilder, Box<dyn Error>> {
        let crypto = crypto();
        let mut tls = rustls::ClientConfig::builder_with_provider(crypto.clone())
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(SystemTrust { crypto }))
            .with_no_client_auth();
        tls.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        let builder = reqwest::Client::builder()
            .tls_backend_preconfigured(tls)
            .user_agent(concat!("pihost/", env!("CARGO_PKG_VERSION")))
            // A redirect would carry a key header to wherever it points.
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT);
        Ok(match &self.proxy {
            _ if local => builder.no_proxy(),
            Some(proxy) => builder.proxy(reqwest::Proxy::all(proxy)?.no_proxy(reqwest::NoProxy::from_env())),
            None => builder,
        })
    }
}

#[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds in seconds and is small")]
pub fn crypto() -> Arc<CryptoProvider> {
    Arc::new(crypto::ring::default_provider())
}

pub fn is_on_this_machine(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => {
            let is_special =
                matches!(address.octets(), [0 | 224.., ..] | [100, 64..128, ..] | [192, 0, 0, _] | [198, 18 | 19, ..]);
            !(is_special || address.is_private() || address.is_loopback() || address.is_link_local())
        }
        // Only global unicast, and not the kinds that carry an IPv4 address.
        IpAddr::V6(address) => !matches!(address.segments(), [0..=0x1fff | 0x4000.. | 0x2002, ..] | [0x2001, 0, ..]),
    }
}

/// An error and its causes on one line. The last is usually the one that helps.
pub fn causes(error: &dyn Error) -> String {
    let mut text = error.to_string();
    let mut cause = error.source();
    while let Some(inner) = cause {
        text = format!("{text}: {inner}");
        cause = inner.source();
    }
    text
}

/// Reading the system's roots takes as long as our whole start-up, so it waits until they are needed.
static VERIFIER: LazyLock<Result<Verifier, rustls::Error>> = LazyLock::new(|| Verifier::new(crypto()));

#[derive(Debug)]
struct SystemTrust {
    crypto: Arc<CryptoProvider>,
}

impl ServerCertVerifier for SystemTrust {
    fn verify_server_cert(
        &self,
        end_entity: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        VERIFIER.as_ref().map_err(Clone::clone)?.verify_server_cert(end_entity, intermediates, name, ocsp, now)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signed, &self.crypto.signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signed, &self.crypto.signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.crypto.signature_verification_algorithms.supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_public_addresses_are_public() {
        let private = "0.0.0.0 10.1.2.3 100.64.0.1 127.0.0.2 169.254.0.1 172.16.0.1 192.168.1.1 224.0.0.1 :: ::1 fd00::1 fe80::1 \
                       ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1::";
        assert!(!private.split_whitespace().any(|address| super::is_public(address.parse().unwrap())));
        assert!(["203.0.113.7", "2001:db8::1"].iter().all(|address| super::is_public(address.parse().unwrap())));
    }
}
