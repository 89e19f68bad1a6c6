//! The server's certificate, which both ports present. Each handshake uses the files as they are then.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use pgwire::api::auth::sasl::scram::ScramServerAuth;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig, ServerConnection};
use x509_cert::der::Decode;

use super::Encryption;

/// The first byte of a handshake, which neither port's own protocol starts with.
pub const TLS_FIRST_BYTE: u8 = 0x16;
pub const POSTGRES_PROTOCOL: &[u8] = b"postgresql";

pub struct Tls {
    /// The chain, the key, and perhaps the authorities of clients.
    paths: Vec<PathBuf>,
    /// What the files last held, and the last of that which could be used.
    latest: Mutex<(Vec<Vec<u8>>, Arc<Certified>)>,
}

pub struct Certified {
    pub postgres: Arc<ServerConfig>,
    pub http: Arc<ServerConfig>,
    /// Binds a login to this certificate.
    pub scram: ScramServerAuth,
}

impl Tls {
    pub(super) fn new(chain: PathBuf, key: PathBuf, authorities: Option<PathBuf>) -> Result<Self> {
        let paths: Vec<_> = [chain, key].into_iter().chain(authorities).collect();
        let contents = read(&paths)?;
        let certified = Certified::new(&contents).with_context(|| {
            let names = Vec::from_iter(paths.iter().map(|path| path.display().to_string()));
            format!("cannot set up TLS from {}", names.join(", "))
        })?;
        Ok(Self { paths, latest: Mutex::new((contents, certified)) })
    }

    /// Files that are half replaced leave the certificate as it was.
    pub fn current(&self) -> Arc<Certified> {
        let (known, certified) = &mut *self.latest.lock();
        let contents = read(&self.paths);
        if contents.as_deref().unwrap_or_default() != *known {
            *known = contents.as_deref().unwrap_or_default().to_vec();
            match contents.and_then(|contents| Certified::new(&contents)) {
                Ok(new) => *certified = new,
                Err(error) => tracing::warn!("kept the old TLS certificate: {error:#}"),
            }
        }
        certified.clone()
    }

    pub fn certificate_path(&self) -> &Path {
        &self.paths[0]
    }
}

fn read(paths: &[PathBuf]) -> Result<Vec<Vec<u8>>> {
    paths.iter().map(|path| fs::read(path).with_context(|| format!("could not read {}", path.display()))).collect()
}

impl Certified {
    fn new(contents: &[Vec<u8>]) -> Result<Arc<Self>> {
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let clients = match contents.get(2) {
            Some(authorities) => {
                let mut roots = RootCertStore::empty();
                certificates(authorities)
                    .context("in --tls-client-ca")?
                    .into_iter()
                    .try_for_each(|authority| roots.add(authority))?;
                WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone())
                    .allow_unauthenticated()
                    .build()?
            }
            None => WebPkiClientVerifier::no_client_auth(),
        };
        // The library's message may quote the file.
        let key =
            PrivateKeyDer::from_pem_slice(&contents[1]).ok().context("found no unencrypted private key in PEM")?;
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(clients)
            .with_single_cert(certificates(&contents[0])?, key)?;
        let [postgres, http] = [POSTGRES_PROTOCOL, b"http/1.1"].map(|protocol| {
            let mut config = config.clone();
            config.alpn_protocols = vec![protocol.into()];
            Arc::new(config)
        });
        let mut scram = ScramServerAuth::new();
        scram.configure_certificate(&contents[0])?;
        Ok(Arc::new(Self { postgres, http, scram }))
    }
}

fn certificates(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>> {
    let found = CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>().unwrap_or_default();
    ensure!(!found.is_empty(), "found no certificate in PEM");
    Ok(found)
}

/// The paths of a certificate and its key. They are made once, so that clients can be given the certificate to trust.
pub(super) fn self_signed(state_dir: &Path, addresses: &[std::net::IpAddr]) -> Result<(PathBuf, PathBuf)> {
    let (chain, key) = (state_dir.join("server.crt"), state_dir.join("server.key"));
    if !chain.exists() || !key.exists() {
        let names = ["localhost", "127.0.0.1", "::1"].map(String::from).into_iter();
        let addresses =
            addresses.iter().filter(|it| !it.is_unspecified() && !it.is_loopback()).map(|it| it.to_string());
        let host = whoami::hostname().ok().filter(|name| name.is_ascii());
        let made = rcgen::generate_simple_self_signed(Vec::from_iter(names.chain(host).chain(addresses)))?;
        for (path, pem) in [(&key, made.signing_key.serialize_pem()), (&chain, made.cert.pem())] {
            let mut file = tempfile::NamedTempFile::new_in(state_dir)?;
            file.write_all(pem.as_bytes())?;
            file.as_file().sync_all()?;
            file.persist(path)?;
        }
    }
    Ok((chain, key))
}

impl Encryption {
    /// Of a connection whose handshake is done, and so whose client's certificate has been verified.
    pub fn of_tls(connection: &ServerConnection) -> Self {
        let common_name = |der: &CertificateDer| {
            let certificate = x509_cert::Certificate::from_der(der).ok()?;
            certificate.tbs_certificate().subject().common_name().ok()?.map(String::from)
        };
        let version = connection.protocol_version().and_then(|version| version.as_str());
        let cipher = connection.negotiated_cipher_suite().and_then(|suite| suite.suite().as_str());
        Self::Tls {
            version: version.unwrap_or_default().replace('_', "."),
            cipher: cipher.unwrap_or_default().replace("TLS13_", "TLS_"),
            client_name: connection.peer_certificates().and_then(|chain| common_name(chain.first()?)),
        }
    }
}
