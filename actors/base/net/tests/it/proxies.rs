use perennial_net::Net;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::{answer, listen, net, ok, serve};

/// Who answers a request for `host`, which resolves to a server that says `direct`.
async fn route(net: &Net, host: &str) -> String {
    let server = serve(ok("direct")).await;
    let client = net.http_with(|builder| builder.resolve(host, server)).unwrap();
    client.get(format!("http://{host}:{}/", server.port())).send().await.unwrap().text().await.unwrap()
}

#[tokio::test]
async fn loopback_and_listed_domains_go_direct() {
    let proxy = serve(ok("proxy")).await.to_string();
    let net = net("", &[("HTTP_PROXY", &proxy), ("no_proxy", "*.inside.test, other.test")]);

    assert_eq!(route(&net, "model.test").await, "proxy");
    for host in ["127.0.0.1", "localhost", "a.inside.test", "other.test"] {
        assert_eq!(route(&net, host).await, "direct", "{host}");
    }
}

#[tokio::test]
async fn ranges_and_the_wildcard_match_addresses() {
    let proxy = serve(ok("proxy")).await.to_string();
    for (list, expected) in [("10.0.0.0/8", "proxy"), ("127.0.0.0/8", "direct"), ("*", "direct")] {
        let net = net("network.proxy_loopback = true", &[("ALL_PROXY", &proxy), ("NO_PROXY", list)]);
        assert_eq!(route(&net, "127.0.0.1").await, expected, "{list}");
    }
}

#[tokio::test]
async fn the_config_wins_over_the_environment() {
    let (chosen, other) = (serve(ok("chosen")).await, serve(ok("other")).await.to_string());
    let config = format!("[network]\nproxy = 'http://{chosen}'\nno_proxy = []");
    let net = net(&config, &[("HTTP_PROXY", &other), ("NO_PROXY", "*")]);
    assert_eq!(route(&net, "model.test").await, "chosen");
}

#[tokio::test]
async fn a_socks_proxy_is_given_the_name() {
    let proxy = listen(|mut stream| async move {
        let (mut greeting, mut request) = ([0; 3], [0; 17]);
        stream.read_exact(&mut greeting).await.unwrap();
        stream.write_all(&[5, 0]).await.unwrap();
        stream.read_exact(&mut request).await.unwrap();
        assert!(request.starts_with(b"\x05\x01\x00\x03\x0amodel.test"));
        stream.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await.unwrap();
        answer(stream, ok("socks")).await;
    })
    .await;
    assert_eq!(route(&net("", &[("ALL_PROXY", &format!("socks5h://{proxy}"))]), "model.test").await, "socks");
}

#[test]
fn an_unusable_proxy_is_named_and_not_shown() {
    let error = net("", &[("HTTPS_PROXY", "ftp://me:hunter2@proxy.test")]).http().unwrap_err().to_string();
    assert!(error.contains("HTTPS_PROXY") && !error.contains("hunter2"), "{error}");
}
