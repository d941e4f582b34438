use perennial_net::{NetError, describe, read_capped};

use crate::{net, ok, serve};

#[tokio::test]
async fn a_dropped_connection_is_described_without_its_url() {
    let url = format!("http://{}/bot-hunter2/send", serve(String::new()).await);
    let error = net("", &[]).http().unwrap().get(url).send().await.unwrap_err();

    let text = describe(&error);
    assert!(text.contains("connection closed") && !text.contains("hunter2"), "{text}");
}

#[tokio::test]
async fn a_body_is_read_up_to_the_limit_and_no_further() {
    let (client, url) = (net("", &[]).http().unwrap(), format!("http://{}/", serve(ok("12345")).await));
    let read = async |limit| read_capped(client.get(&url).send().await.unwrap(), limit).await;

    assert_eq!(read(5).await.unwrap(), b"12345");
    assert_eq!(read(4).await, Err(NetError::TooLarge { limit: 4 }));
}
