//! SSH signatures, and the keys that make them.

use std::fmt;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, anyhow, bail, ensure};
use pihost_config::read_text;
use serde::{Deserialize, Serialize};
use ssh_key::{HashAlg, LineEnding, PrivateKey, PublicKey, SshSig};

/// Keeps a signature that was made for something else, such as a git commit, from passing for a bundle's.
pub(crate) const NAMESPACE: &str = "pihost";
const MIN_RSA_BITS: u32 = 2048;

/// A public key, without its comment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Signer(PublicKey);

impl Signer {
    /// `TYPE BASE64`, and perhaps a comment.
    pub(crate) fn parse(text: &str) -> Result<Self> {
        let words: Vec<_> = text.split_whitespace().take(2).collect();
        let key = PublicKey::from_openssh(&words.join(" "));
        key.map(Self).map_err(|_| anyhow!("it is not an SSH public key, such as `ssh-ed25519 AAAA...`"))
    }

    /// One key a line, as in a `.pub` file or a code host's list of a user's keys.
    pub(crate) fn parse_list(text: &str) -> Result<Vec<Self>> {
        ensure!(!text.contains("PRIVATE KEY-----"), "it is a private key. Give the public one, which ends in .pub");
        let parse = |(number, line)| Self::parse(line).with_context(|| format!("line {number}"));
        significant_lines(text).map(parse).collect()
    }

    /// As `ssh-keygen -l` prints it.
    pub fn fingerprint(&self) -> String {
        self.0.fingerprint(HashAlg::Sha256).to_string()
    }

    /// `TYPE BASE64`.
    pub(crate) fn line(&self) -> String {
        self.0.to_openssh().unwrap_or_default()
    }
}

impl fmt::Display for Signer {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} ({})", self.fingerprint(), self.0.algorithm())
    }
}

impl TryFrom<String> for Signer {
    type Error = anyhow::Error;

    fn try_from(text: String) -> Result<Self> {
        Self::parse(&text)
    }
}

impl From<Signer> for String {
    fn from(signer: Signer) -> Self {
        signer.line()
    }
}

/// `text` has no CRLF. A lone CR ends a line too, or the next key would pass for a comment.
pub(crate) fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.split_terminator(['\n', '\r'])
}

/// Those that are neither blank nor comments, with their numbers.
pub(crate) fn significant_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..).zip(lines(text).map(str::trim)).filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
}

/// Who made `armored` for `message`.
pub(crate) fn verify(message: &[u8], armored: &[u8]) -> Result<Signer> {
    let signature = SshSig::from_pem(armored.trim_ascii()).map_err(|error| {
        anyhow!(
            "its signature is damaged, or is not an SSH signature by a plain key rather than a certificate: {error}"
        )
    })?;
    let (key, namespace) = (PublicKey::from(signature.public_key().clone()), signature.namespace());
    ensure!(
        namespace == NAMESPACE,
        "its signature is for the namespace {namespace:?}, not {NAMESPACE:?}. Sign it with `-n {NAMESPACE}`"
    );
    if let Some(bits) = key.key_data().rsa().map(|rsa| rsa.key_size()).filter(|bits| *bits < MIN_RSA_BITS) {
        bail!("it is signed with an RSA key of {bits} bits, and at least {MIN_RSA_BITS} are needed");
    }
    ensure!(!key.algorithm().is_dsa(), "it is signed with a DSA key. Use Ed25519, ECDSA or RSA");
    key.verify(NAMESPACE, message, &signature)
        .map_err(|_| anyhow!("its signature does not match SHA256SUMS, which was changed after it was signed"))?;
    Ok(Signer(key))
}

/// `key` is a private key's file, or a public key's if ssh-agent holds the private one.
pub(crate) fn sign(message: &[u8], key: &Path) -> Result<Vec<u8>> {
    let text = read_text(key)?.with_context(|| format!("there is no key at {}", key.display()))?;
    // OpenSSH's ECDSA signatures are random. These are not, so the bundle is the same each time.
    let signed_here = PrivateKey::from_openssh(text.trim())
        .and_then(|private| private.sign(NAMESPACE, HashAlg::Sha512, message)?.to_pem(LineEnding::LF));
    signed_here.map(String::into_bytes).or_else(|_| sign_with_openssh(message, key))
}

/// OpenSSH asks for passphrases, and knows ssh-agent, hardware keys and older formats.
fn sign_with_openssh(message: &[u8], key: &Path) -> Result<Vec<u8>> {
    let mut file = tempfile::NamedTempFile::new()?;
    file.write_all(message)?;
    let signature = tempfile::TempPath::try_from_path(file.path().with_added_extension("sig"))?;
    // The message is in a file, since ssh-keygen asks for a passphrase on the terminal only if that is its input.
    let status = Command::new("ssh-keygen")
        .args(["-q", "-Y", "sign", "-n", NAMESPACE, "-f"])
        .args([key, file.path()])
        .stdout(Stdio::null())
        .status()
        .context("cannot run ssh-keygen, which this key needs. Install OpenSSH")?;
    ensure!(
        status.success(),
        "ssh-keygen could not sign with {}. Give a private key and its passphrase, or a public key that ssh-agent holds",
        key.display()
    );
    Ok(std::fs::read(&signature)?)
}
