//! `pihost hub`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;
use pihost_bus::hub;
use pihost_config::Dirs;

use crate::stdio::say;

/// Run the hub through which coms-net agents talk
#[derive(Parser)]
#[command(name = "pihost hub", bin_name = "pihost hub")]
pub struct Hub {
    /// The address to listen on. Any but loopback needs PI_COMS_NET_AUTH_TOKEN [default: 127.0.0.1]
    #[arg(long)]
    host: Option<String>,
    /// [default: any that is free]
    #[arg(long)]
    port: Option<u16>,
    /// The pool in whose folder the hub is announced. It serves every pool [default: default]
    #[arg(long, value_name = "POOL")]
    project: Option<String>,
    /// Serve HTTPS, with this certificate chain in PEM
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Outlive the terminal, and end once nobody is connected
    #[arg(long)]
    until_idle: bool,
    /// Stop the running hub. Its agents wait for another
    #[arg(long)]
    stop: bool,
    /// Stop the running hub, and have its agents end too
    #[arg(long, conflicts_with = "stop")]
    stop_all: bool,
}

impl Hub {
    pub async fn run(self) -> Result<u8> {
        let Self { host, port, project, tls_cert, tls_key, until_idle, stop, stop_all } = self;
        let home = Dirs::discover(None)?.places.home;
        if stop || stop_all {
            say(format!("Signalled the hub, pid {}.", hub::stop(&home, project, stop_all).await?))?;
        } else {
            hub::serve(hub::Options { host, port, project, home, tls: tls_cert.zip(tls_key), until_idle }).await?;
        }
        Ok(0)
    }
}
