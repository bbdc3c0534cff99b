use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use renderhook_signature::{
    Error, Key, standard_secret, standard_signature, thirds_signature, verify,
};
use serde_json::Value;

const NOW: u64 = 1_800_000_000;

#[test]
fn decides_each_shared_vector() {
    let vectors: Vec<Value> = serde_json::from_str(include_str!("signature-vectors.json")).unwrap();
    assert!(!vectors.is_empty());
    for case in vectors {
        let body = STANDARD
            .decode(case["body_base64"].as_str().unwrap())
            .unwrap();
        let keys: Vec<_> = case["secrets"]
            .as_array()
            .unwrap()
            .iter()
            .map(|s| Key::new(s.as_str().unwrap()))
            .collect();
        let outcome = verify(
            &body,
            case["header"].as_str().unwrap(),
            &keys,
            case["now"].as_u64().unwrap(),
        );
        assert_eq!(
            outcome.is_ok(),
            case["valid"],
            "{}: {outcome:?}",
            case["name"]
        );
    }
}

#[test]
fn says_why_it_refuses() {
    let keys = [Key::new("secret")];
    let why = |header: &str| verify(b"body", header, &keys, NOW).unwrap_err();
    assert_eq!(why(&"x".repeat(4097)), Error::HeaderTooLong);
    assert_eq!(why(&"x".repeat(4096)), Error::NoTimestamp);
    assert_eq!(why("t=1,t=1,v1=a"), Error::SeveralTimestamps);
    assert_eq!(why("t=1800000000000,v1=a"), Error::MalformedTimestamp);
    assert_eq!(why("t=1800000000"), Error::NoSignature);
    assert_eq!(why("t=1800000000,v1=a"), Error::NoMatch);
    assert_eq!(
        why("t=1799999000,v1=a").to_string(),
        "the timestamp is 1000 s behind this clock, and 300 s is the limit"
    );
    assert!(
        why("t=1800000301,v1=a")
            .to_string()
            .contains("301 s ahead of")
    );
    assert_eq!(
        verify(b"", "t=1800000000,v1=a", &[Key::new("")], NOW),
        Err(Error::NoSecret)
    );
}

#[test]
fn signs_both_schemes_in_the_order_of_the_keys() {
    // The expected values come from Python's hmac module.
    let keys = [Key::new("new"), Key::new("old")];
    assert_eq!(
        thirds_signature(&keys, NOW, b"{}"),
        "t=1800000000,v1=c71282b37a6d4f0f31e37367e60f7158a083da9db3a394fbd5842d9c4725edce,\
         v1=76b9c5deea4315e29affba5285298681eb23ce6f1d5a866168b1972b232edbf3"
    );
    assert_eq!(
        standard_signature(&keys, "evt_1", NOW, b"{}"),
        "v1,LT5arOZgezziA+pTTt+uaWGIxioQS+6euRmydH0z8yk= v1,ZHTyVLi3AN/e1qztvZVv/iA1FDO0VeDO4Htca+X3dzc="
    );
    assert_eq!(standard_secret("new"), "whsec_bmV3");
}

#[test]
fn debug_output_hides_the_key() {
    assert_eq!(format!("{:?}", Key::new("secret")), "Key(..)");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_changed_byte_of_a_header_fails(secret in ".+", body: Vec<u8>, at: prop::sample::Index, flip in 1..=255u8) {
        let keys = [Key::new(&secret)];
        let mut header = thirds_signature(&keys, NOW, &body).into_bytes();
        prop_assert_eq!(verify(&body, &header, &keys, NOW), Ok(()));
        *at.get_mut(&mut header) ^= flip;
        prop_assert!(verify(&body, &header, &keys, NOW).is_err());
    }

    #[test]
    fn junk_fails_without_a_panic(header in r"(t=|v1=|,| |[0-9]{1,25}|.){0,12}", now: u64) {
        prop_assert!(verify(b"", header, &[Key::new("secret")], now).is_err());
    }
}
