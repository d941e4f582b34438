//! Bedrock and Vertex. The `openssl` command checks the signatures.

use std::path::Path;
use std::process::Command;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::json;
use tempfile::TempDir;

use crate::anthropic::fine;
use crate::rig::*;
use crate::server::{Server, status};

/// Runs it in `folder`, where the file `in` holds `input`.
fn openssl(folder: &Path, arguments: &str, input: &str) -> Vec<u8> {
    std::fs::write(folder.join("in"), input).unwrap();
    let output = Command::new("openssl").args(arguments.split(' ')).current_dir(folder).output();
    let output = output.expect("these tests need the openssl command");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

#[tokio::test]
async fn bedrock_requests_are_signed_with_the_profile_as_users_save_it() {
    let (folder, server) = (TempDir::new().unwrap(), Server::playing([fine(), say("fine")]).await);
    let file = folder.path().join("credentials");
    let profiles = "\u{feff}[default]\r\naws_access_key_id=other\r\n\r\n[work]\r\n\
        AWS_ACCESS_KEY_ID = ID\r\naws_secret_access_key = very-secret\r\naws_session_token = session==\r\n";
    std::fs::write(&file, profiles).unwrap();
    let variables = [
        ("AWS_SHARED_CREDENTIALS_FILE", file.to_str().unwrap()),
        ("AWS_PROFILE", "work"),
        ("AWS_REGION", "eu-west-1"),
    ];
    let rig = Rig::with(&table("bedrock", &server, "").replace("/v1", ""), &variables, None).await;
    rig.send(named("bedrock/anthropic.claude-sonnet-5", [user("hi")])).await.unwrap();
    rig.send(named("bedrock/openai.gpt-oss-120b", [user("hi")])).await.unwrap();

    let seen = server.seen();
    assert_eq!([&seen[0].line, &seen[1].line], ["POST /anthropic/v1/messages", "POST /v1/chat/completions"]);
    let digest = |options: &str, text: &str| {
        hex::encode(openssl(folder.path(), &format!("dgst -sha256 -binary {options}in"), text))
    };
    let (host, time) = (&seen[0].headers["host"], &seen[0].headers["x-amz-date"]);
    let scope = format!("{}/eu-west-1/bedrock-mantle/aws4_request", time.split('T').next().unwrap());
    let names = "host;x-amz-date;x-amz-security-token";
    let canonical = format!(
        "POST\n/anthropic/v1/messages\n\nhost:{host}\nx-amz-date:{time}\nx-amz-security-token:session==\n\n{names}\n{}",
        digest("", &seen[0].text)
    );
    let statement = format!("AWS4-HMAC-SHA256\n{time}\n{scope}\n{}", digest("", &canonical));
    let mac = |key: String, text| digest(&format!("-mac HMAC -macopt hexkey:{key} "), text);
    let signature = scope.split('/').chain([&*statement]).fold(hex::encode("AWS4very-secret"), mac);
    let proof =
        format!("AWS4-HMAC-SHA256 Credential=ID/{scope}, SignedHeaders={names}, Signature={signature}");
    assert_eq!(seen[0].headers["authorization"], proof);
    assert_eq!(rig.live.scrub("very-secret"), "[redacted]");
}

#[tokio::test]
async fn vertex_trades_a_service_accounts_signature_for_one_token() {
    let (folder, vertex) = (TempDir::new().unwrap(), Server::playing([fine(), say("fine")]).await);
    let google =
        Server::playing([status(200, json!({ "access_token": "google-token", "expires_in": 3599 }))]).await;
    let key =
        String::from_utf8(openssl(folder.path(), "genpkey -algorithm RSA -pkeyopt rsa_keygen_bits:2048", ""))
            .unwrap();
    let account = json!({ "type": "service_account", "client_email": "bot@example.com", "private_key": key, "token_uri": google.url });
    let file = folder.path().join("account.json");
    std::fs::write(&file, account.to_string()).unwrap();
    let variables = [("GOOGLE_APPLICATION_CREDENTIALS", file.to_str().unwrap())];
    let rig = Rig::with(&table("vertex", &vertex, ""), &variables, None).await;
    rig.send(named("vertex/claude-sonnet-4-5@20250929", [user("hi")])).await.unwrap();
    rig.send(named("vertex/google/gemini-2.5-pro", [user("hi")])).await.unwrap();

    let seen = vertex.seen();
    assert_eq!(
        seen[0].line,
        "POST /v1/publishers/anthropic/models/claude-sonnet-4-5@20250929:streamRawPredict"
    );
    assert_eq!(
        (seen[0].json.get("model"), &seen[0].json["anthropic_version"]),
        (None, &json!("vertex-2023-10-16"))
    );
    assert_eq!(seen[1].line, "POST /v1/endpoints/openapi/chat/completions");
    assert_eq!(seen[1].headers["authorization"], "Bearer google-token");

    let form = google.seen().remove(0).text;
    let (signed, signature) = form.split_once("assertion=").unwrap().1.rsplit_once('.').unwrap();
    std::fs::write(folder.path().join("key"), key).unwrap();
    assert_eq!(
        BASE64_URL_SAFE_NO_PAD.encode(openssl(folder.path(), "dgst -sha256 -sign key in", signed)),
        signature
    );
}
