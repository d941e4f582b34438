use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener};
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use perennial_net::{Net, describe};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use crate::{listen, net, ok};

/// Set in the second run of the test, which has its own `SSL_CERT_FILE`.
const FOLDER: &str = "PERENNIAL_TEST_CERTIFICATES";

#[tokio::test]
async fn tls_checks_the_issuer_and_the_targets_name_through_a_proxy_too() {
    if let Some(folder) = std::env::var_os(FOLDER) {
        return with_the_certificate_trusted(serve_tls(folder.as_ref())).await;
    }
    let folder = tempfile::tempdir().unwrap();
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert \
        -subj /CN=test -addext subjectAltName=DNS:model.test -addext basicConstraints=CA:FALSE";
    succeed(Command::new("openssl").args(request.split(' ')).current_dir(&folder));

    let refusal = fetch(&net("", &[]), "model.test", serve_tls(folder.path())).await.unwrap_err();
    assert!(refusal.contains("UnknownIssuer"), "{refusal}");

    let mut again = Command::new(std::env::current_exe().unwrap());
    again.arg("tls_checks").env(FOLDER, folder.path()).env("SSL_CERT_FILE", folder.path().join("cert"));
    assert!(succeed(&mut again).contains("1 passed"));
}

async fn with_the_certificate_trusted(server: SocketAddr) {
    let proxy = listen(move |mut client| async move {
        let mut head = BufReader::new(&mut client).lines();
        assert!(head.next_line().await.unwrap().unwrap().starts_with("CONNECT "));
        while head.next_line().await.unwrap().is_some_and(|line| !line.is_empty()) {}
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
        let mut target = tokio::net::TcpStream::connect(server).await.unwrap();
        tokio::io::copy_bidirectional(&mut client, &mut target).await.ok();
    })
    .await;
    // The proxied client resolves to a server without TLS, so only the tunnel can succeed.
    let plain = crate::serve(String::new()).await;
    for (net, address) in [(net("", &[]), server), (net("", &[("HTTPS_PROXY", &proxy.to_string())]), plain)] {
        assert_eq!(fetch(&net, "model.test", address).await.unwrap(), "private");
        let refusal = fetch(&net, "other.test", address).await.unwrap_err();
        assert!(refusal.contains("not valid for name"), "{refusal}");
    }
}

async fn fetch(net: &Net, host: &str, address: SocketAddr) -> Result<String, String> {
    let client = net.http_with(|builder| builder.resolve(host, address)).unwrap();
    let response = client.get(format!("https://{host}:{}/", address.port())).send().await;
    Ok(response.map_err(|error| describe(&error))?.text().await.unwrap())
}

fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn serve_tls(folder: &Path) -> SocketAddr {
    let chain = vec![CertificateDer::from_pem_file(folder.join("cert")).unwrap()];
    let key = PrivateKeyDer::from_pem_file(folder.join("key")).unwrap();
    #[allow(deprecated, reason = "the same provider as the client's")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let builder =
        ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
    let config = Arc::new(builder.with_no_client_auth().with_single_cert(chain, key).unwrap());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        for socket in listener.incoming() {
            let mut stream =
                StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), socket.unwrap());
            if stream.read(&mut [0; 4096]).is_ok() {
                stream.write_all(ok("private").as_bytes()).unwrap();
                stream.conn.send_close_notify();
                stream.flush().unwrap();
            }
        }
    });
    address
}
