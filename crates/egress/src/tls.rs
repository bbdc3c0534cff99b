//! Which certificates are trusted. There is no way to turn the check off.

use std::{path::Path, sync::Arc};

use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
    client::{
        WebPkiServerVerifier,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{CryptoProvider, aws_lc_rs},
    pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
};
use x509_cert::{Certificate, TbsCertificate, der::Decode, ext::pkix::SubjectAltName};

#[derive(Debug, thiserror::Error)]
pub enum TlsError {
    #[error("it cannot be read as PEM: {0}")]
    Unreadable(#[from] rustls::pki_types::pem::Error),
    #[error("it holds no PEM certificate")]
    Empty,
    #[error("it holds a certificate that cannot be used: {0}")]
    Unusable(#[from] rustls::Error),
}

/// Trusts Mozilla's roots (a bare container has none of its own), the machine's, and the certificates in `extra_roots`.
/// Those may be authorities, or servers' own certificates.
pub fn client_tls(extra_roots: Option<&Path>) -> Result<ClientConfig, TlsError> {
    let extra = extra_roots.map(read_certificates).transpose()?;
    Verifier::new(extra.unwrap_or_default(), false)?.into_config()
}

/// As [`client_tls`], but a certificate that `extra_roots` vouches for may have any name.
pub fn client_tls_for_any_name(extra_roots: &Path) -> Result<ClientConfig, TlsError> {
    Verifier::new(read_certificates(extra_roots)?, true)?.into_config()
}

fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, TlsError> {
    let file = std::fs::read(path).map_err(rustls::pki_types::pem::Error::Io)?;
    let pem = file.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&file);
    let certificates = CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>()?;
    if certificates.is_empty() {
        return Err(TlsError::Empty);
    }
    Ok(certificates)
}

#[derive(Debug)]
struct Verifier {
    provider: Arc<CryptoProvider>,
    standard: Arc<WebPkiServerVerifier>,
    extra: Vec<CertificateDer<'static>>,
    extra_roots: RootCertStore,
    extra_may_have_any_name: bool,
}

impl Verifier {
    fn new(
        extra: Vec<CertificateDer<'static>>,
        extra_may_have_any_name: bool,
    ) -> Result<Self, TlsError> {
        let mut extra_roots = RootCertStore::empty();
        for certificate in &extra {
            extra_roots.add(certificate.clone())?;
        }
        let mut roots = extra_roots.clone();
        roots
            .roots
            .extend_from_slice(webpki_roots::TLS_SERVER_ROOTS);
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        let provider = Arc::new(aws_lc_rs::default_provider());
        let standard = WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone())
            .build()
            .expect("there are roots");
        Ok(Self {
            provider,
            standard,
            extra,
            extra_roots,
            extra_may_have_any_name,
        })
    }

    fn into_config(self) -> Result<ClientConfig, TlsError> {
        Ok(ClientConfig::builder_with_provider(self.provider.clone())
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(self))
            .with_no_client_auth())
    }

    /// For a certificate that is itself in the operator's file. `openssl req -x509` marks it as an authority's,
    /// and names the server only in the subject; the standard check refuses both.
    fn verify_pinned(
        &self,
        der: &CertificateDer<'_>,
        name: &ServerName<'_>,
        now: UnixTime,
    ) -> Result<(), rustls::Error> {
        let fields = Certificate::from_der(der)
            .map_err(|_| CertificateError::BadEncoding)?
            .tbs_certificate;
        if now.as_secs() < fields.validity.not_before.to_unix_duration().as_secs() {
            return Err(CertificateError::NotValidYet.into());
        }
        if now.as_secs() > fields.validity.not_after.to_unix_duration().as_secs() {
            return Err(CertificateError::Expired.into());
        }
        if self.extra_may_have_any_name || is_named_in_subject(&fields, name) {
            return Ok(());
        }
        verify_server_name(&ParsedCertificate::try_from(der)?, name)
    }
}

/// As in OpenSSL, the common name counts only if there are no alternative names.
fn is_named_in_subject(fields: &TbsCertificate, name: &ServerName<'_>) -> bool {
    let wanted = format!("CN={}", name.to_str());
    let mut attributes = fields.subject.0.iter().flat_map(|part| part.0.iter());
    matches!(fields.get::<SubjectAltName>(), Ok(None))
        && attributes.any(|attribute| attribute.to_string().eq_ignore_ascii_case(&wanted))
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if self.extra.iter().any(|pinned| pinned == certificate) {
            self.verify_pinned(certificate, name, now)?;
            return Ok(ServerCertVerified::assertion());
        }
        // Anyone can get a certificate from a public authority, so only the operator's may go without a name.
        if self.extra_may_have_any_name {
            let parsed = ParsedCertificate::try_from(certificate)?;
            let algorithms = self.provider.signature_verification_algorithms.all;
            if verify_server_cert_signed_by_trust_anchor(
                &parsed,
                &self.extra_roots,
                intermediates,
                now,
                algorithms,
            )
            .is_ok()
            {
                return Ok(ServerCertVerified::assertion());
            }
        }
        self.standard
            .verify_server_cert(certificate, intermediates, name, ocsp_response, now)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.standard
            .verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.standard
            .verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.standard.supported_verify_schemes()
    }
}
