//! Self-signed certificates in `--egress-ca`.

use rcgen::{CertificateParams, SanType, date_time_ymd};
use rustls::{ServerConfig, pki_types::PrivateKeyDer};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpListener,
};
use tokio_rustls::TlsAcceptor;

use crate::harness::*;

/// Returns the URL of a receiver with a self-signed certificate, and that certificate.
async fn self_signed_receiver(name: &str, change: fn(&mut CertificateParams)) -> (String, String) {
    let (certificate, key) = self_signed(name, change);
    let config =
        ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(
                vec![certificate.der().clone()],
                PrivateKeyDer::Pkcs8(key.serialize_der().into()),
            );
    let acceptor = TlsAcceptor::from(std::sync::Arc::new(config.unwrap()));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("https://{}/", listener.local_addr().unwrap());
    tokio::spawn(async move {
        let mut stream = acceptor.accept(listener.accept().await?.0).await?;
        stream.read_u8().await?;
        stream.write_all(b"HTTP/1.1 204 No Content\r\n\r\n").await?;
        stream.read_to_end(&mut Vec::new()).await
    });
    (url, certificate.pem())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_self_signed_certificate_is_trusted_if_it_is_listed_current_and_names_the_host() {
    let for_loopback = |params: &mut CertificateParams| {
        params.subject_alt_names = vec![SanType::IpAddress([127, 0, 0, 1].into())]
    };
    let for_another = |params: &mut CertificateParams| {
        params.subject_alt_names = vec![SanType::DnsName("other.test".try_into().unwrap())]
    };
    let listed = [
        (self_signed_receiver("127.0.0.1", |_| {}).await, true),
        (
            self_signed_receiver("Some server", for_loopback).await,
            true,
        ),
        (self_signed_receiver("other.test", |_| {}).await, false),
        (self_signed_receiver("127.0.0.1", for_another).await, false),
        (
            self_signed_receiver("127.0.0.1", |params| {
                params.not_after = date_time_ymd(2001, 1, 1)
            })
            .await,
            false,
        ),
    ];
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(
        &file,
        String::from_iter(listed.iter().map(|((_, pem), _)| &**pem)),
    )
    .unwrap();
    let app = TestApp::with(&[&format!("--egress-ca={}", file.path().display())]).await;

    let unlisted = (self_signed_receiver("127.0.0.1", for_loopback).await, false);
    for (case, ((url, _), is_trusted)) in listed.into_iter().chain([unlisted]).enumerate() {
        let webhook = app.register(&url).await;
        let outcome = app.act(&format!("{}/test", webhook.path)).await.expect(200);
        assert_eq!(outcome["delivered"], is_trusted, "case {case}");
    }
}
