//! TLS for connections to PostgreSQL, or to another Wimble.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{WebPkiSupportedAlgorithms, aws_lc_rs, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use tokio_postgres_rustls::MakeRustlsConnect;
use wimble_sql::{Result, error};

use crate::databases::{choose_tls_provider, failure};

/// As in libpq, a certificate is checked if that is asked for, or if there is a file of roots.
pub fn connector(verifies: bool, roots_file: Option<&str>) -> Result<MakeRustlsConnect> {
    choose_tls_provider();
    let provider = Arc::new(aws_lc_rs::default_provider());
    let verifier = AnyCertificate(provider.signature_verification_algorithms);
    let builder =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions().map_err(failure)?;
    let config = match roots_file {
        Some(path) => {
            let unreadable = |problem| error!(IO_ERROR, "could not read the certificates in \"{path}\": {problem}");
            let mut roots = RootCertStore::empty();
            for certificate in CertificateDer::pem_file_iter(path).map_err(unreadable)? {
                roots.add(certificate.map_err(unreadable)?).map_err(failure)?;
            }
            builder.with_root_certificates(roots)
        }
        None if verifies => {
            let none = |_| error!(IO_ERROR, "the system has no root certificates");
            return MakeRustlsConnect::with_native_certs().map(|(connector, _)| connector).map_err(none);
        }
        None => builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier)),
    };
    Ok(MakeRustlsConnect::new(config.with_no_client_auth()))
}

/// libpq's `require`: the connection is encrypted, but to whoever answers.
#[derive(Debug)]
struct AnyCertificate(WebPkiSupportedAlgorithms);

impl ServerCertVerifier for AnyCertificate {
    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
