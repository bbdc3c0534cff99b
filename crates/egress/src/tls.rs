//! Which certificates are trusted. There is no way to turn the check off.

use std::path::Path;

use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
};

#[derive(Debug, thiserror::Error)]
pub enum TlsError {
    #[error("it cannot be read as PEM: {0}")]
    Unreadable(#[from] rustls::pki_types::pem::Error),
    #[error("it holds no PEM certificate")]
    Empty,
    #[error("it holds a certificate that cannot be used: {0}")]
    Unusable(#[from] rustls::Error),
}

/// Mozilla's roots (a bare container has none of its own), the machine's, and those in `extra_roots`.
pub fn client_tls(extra_roots: Option<&Path>) -> Result<ClientConfig, TlsError> {
    let mut roots = RootCertStore {
        roots: webpki_roots::TLS_SERVER_ROOTS.to_vec(),
    };
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    if let Some(path) = extra_roots {
        let file = std::fs::read(path).map_err(rustls::pki_types::pem::Error::Io)?;
        let pem = file.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&file);
        let certificates = CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>()?;
        if certificates.is_empty() {
            return Err(TlsError::Empty);
        }
        certificates
            .into_iter()
            .try_for_each(|certificate| roots.add(certificate))?;
    }
    Ok(
        ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth(),
    )
}
