//! Who may post to a webhook: senders that sign as GitHub does, or by the Standard Webhooks rules.

use base64::{Engine, prelude::BASE64_STANDARD};
use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use sha2::{Digest, Sha256};

const TOLERANCE_SECONDS: u64 = 300;
const WRONG: &str = "the signature does not match; sign the exact body with this webhook's secret";

/// Checks a request, and returns a key that is the same whenever it is delivered again.
pub fn verify(
    secret: &str,
    headers: &[(String, String)],
    body: &[u8],
    now: Timestamp,
) -> Result<String, &'static str> {
    let header = |name: &str| headers.iter().find(|(it, _)| it == name).map(|(_, value)| value.trim());
    let id = if let Some(signatures) = header("webhook-signature") {
        let (id, time) = header("webhook-id")
            .zip(header("webhook-timestamp"))
            .ok_or("webhook-signature needs the headers webhook-id and webhook-timestamp")?;
        let key = secret.strip_prefix("whsec_").and_then(|key| BASE64_STANDARD.decode(key).ok());
        let mac = mac(key.as_deref().unwrap_or(secret.as_bytes()))
            .chain_update(format!("{id}.{time}."))
            .chain_update(body);
        let mut signatures =
            signatures.split(' ').filter_map(|it| BASE64_STANDARD.decode(it.strip_prefix("v1,")?).ok());
        if !signatures.any(|signature| mac.clone().verify_slice(&signature).is_ok()) {
            return Err(WRONG);
        }
        if !time.parse::<i64>().is_ok_and(|time| time.abs_diff(now.as_second()) <= TOLERANCE_SECONDS) {
            return Err("webhook-timestamp is over five minutes from this server's time; check both clocks");
        }
        Some(id)
    } else {
        let signature = header("x-hub-signature-256")
            .ok_or("the request is not signed; send X-Hub-Signature-256 or webhook-signature")?;
        let signature =
            signature.strip_prefix("sha256=").and_then(|hex| hex::decode(hex).ok()).ok_or(WRONG)?;
        mac(secret.as_bytes()).chain_update(body).verify_slice(&signature).map_err(|_| WRONG)?;
        header("x-github-delivery").or(header("idempotency-key"))
    };
    Ok(hex::encode(Sha256::digest(id.filter(|id| !id.is_empty()).map_or(body, str::as_bytes))))
}

fn mac(key: &[u8]) -> Hmac<Sha256> {
    Hmac::new_from_slice(key).expect("HMAC takes a key of any length")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_standard_signature_covers_the_id_the_time_and_the_body() {
        let check = |id: &str, body: &str, now| {
            // From `openssl dgst -sha256 -hmac`, with the key that the secret encodes.
            let signatures = "v1,b2xk v1,xFf6iRDCQ86HYHYsjTkmVsW3HtxNaxXYmQeqMLY1USc=";
            let headers =
                [("webhook-id", id), ("webhook-timestamp", "1800000000"), ("webhook-signature", signatures)];
            let headers = headers.map(|(name, value)| (name.to_owned(), value.to_owned()));
            verify(
                "whsec_YSBrZXkgZm9yIHRlc3Rz",
                &headers,
                body.as_bytes(),
                Timestamp::from_second(now).unwrap(),
            )
        };
        assert!(check("msg_1", "{}", 1_800_000_299).is_ok());
        assert!(check("msg_1", "{}", 1_800_000_301).unwrap_err().contains("five minutes"));
        assert_eq!(check("msg_2", "{}", 1_800_000_000), Err(WRONG));
        assert_eq!(check("msg_1", "{ }", 1_800_000_000), Err(WRONG));
    }
}
