//! Nodes prove the secret to each other by TLS itself. The secret makes the key of a certificate authority, with which
//! each node signs a certificate of its own, and both ends of a connection accept that authority alone.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, PKCS_ED25519};
use sha2::{Digest, Sha256};
use tonic::transport::{Certificate, ClientTlsConfig, Identity, ServerTlsConfig};

use super::peers::CONNECT_TIME;

/// Whoever can connect gets a certificate, and can test guesses against it.
const SECRET_BYTES_MIN: usize = 16;
/// Every node's certificate has this name. An address would prove nothing more, and may change.
const NODE_NAME: &str = "node.wimble.invalid";
/// What comes before an Ed25519 key's 32 bytes in PKCS #8 (RFC 8410).
const PKCS8_PREFIX: [u8; 16] = [0x30, 0x2e, 2, 1, 0, 0x30, 5, 6, 3, 0x2b, 0x65, 0x70, 4, 0x22, 4, 0x20];

pub fn from_secret_file(path: &Path) -> Result<(ServerTlsConfig, ClientTlsConfig)> {
    let secret =
        std::fs::read(path).with_context(|| format!("could not read the cluster secret {}", path.display()))?;
    let secret = secret.trim_ascii();
    ensure!(
        secret.len() >= SECRET_BYTES_MIN,
        "the cluster secret in {} has fewer than {SECRET_BYTES_MIN} bytes; make one with `openssl rand -hex 32`",
        path.display()
    );
    let seed = Sha256::new().chain_update("wimble cluster authority ").chain_update(secret).finalize();
    let key = KeyPair::from_pkcs8_der_and_sign_algo(&[&PKCS8_PREFIX[..], &seed].concat().into(), &PKCS_ED25519)?;
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, "Wimble cluster");
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    let authority = CertifiedIssuer::self_signed(params, key)?;

    let key = KeyPair::generate_for(&PKCS_ED25519)?;
    let own = CertificateParams::new([NODE_NAME.into()])?.signed_by(&key, &authority)?;
    let (identity, authority) =
        (Identity::from_pem(own.pem(), key.serialize_pem()), Certificate::from_pem(authority.pem()));
    Ok((
        ServerTlsConfig::new().identity(identity.clone()).client_ca_root(authority.clone()).timeout(CONNECT_TIME),
        ClientTlsConfig::new()
            .identity(identity)
            .ca_certificate(authority)
            .domain_name(NODE_NAME)
            .timeout(CONNECT_TIME),
    ))
}
