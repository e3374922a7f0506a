use super::*;

fn key(label: &str) -> SigningKey {
    SigningKey::derive(&[7; 32], label)
}

fn trusting(label: &str) -> KeySet {
    KeySet::read(&SigningKey::publish(&[key(label)])).unwrap()
}

/// A signed card with the fields of both versions, as it is served.
fn served() -> Value {
    let mut card: AgentCard = serde_json::from_value(json!({
        "name": "Zoë's 請求書",
        "description": "",
        "supportedInterfaces": [{"url": "https://a.example", "protocolBinding": "JSONRPC", "protocolVersion": "0.3"}],
        "securitySchemes": {"bearer": {"httpAuthSecurityScheme": {"scheme": "Bearer"}}},
    }))
    .unwrap();
    sign(
        &mut card,
        &[key("old"), key("new")],
        "https://a.example/jwks",
    );
    crate::v0_3::card::for_both_versions(&card)
}

fn check(card: &Value, label: &str) -> Result<AgentCard, Unverified> {
    verify(card.to_string().as_bytes(), &trusting(label)).map(|verified| verified.card)
}

#[test]
fn the_forms_are_those_of_the_sdks_and_of_the_specification() {
    let card = json!({"name": "A", "description": "", "capabilities": {"streaming": false}, "skills": [], "signatures": [1]});
    let decoded = |form: &String| String::from_utf8(BASE64.decode(form).unwrap()).unwrap();
    let expected = [
        r#"{"capabilities":{"streaming":false},"name":"A"}"#,
        r#"{"capabilities":{"streaming":false},"description":"","name":"A","skills":[]}"#,
    ];
    assert_eq!(
        forms(card).iter().map(decoded).collect::<Vec<_>>(),
        expected
    );
}

#[test]
fn a_card_verifies_with_each_of_its_keys_and_no_other() {
    assert_eq!(check(&served(), "old").unwrap().name, "Zoë's 請求書");
    assert!(check(&served(), "new").is_ok());
    assert_eq!(check(&served(), "another"), Err(Unverified::UnknownKey));
}

#[test]
fn an_edit_is_found() {
    for field in [
        "/name",
        "/supportedInterfaces/0/url",
        "/securitySchemes/bearer/httpAuthSecurityScheme/scheme",
    ] {
        let mut card = served();
        *card.pointer_mut(field).unwrap() = "edited".into();
        assert_eq!(check(&card, "old"), Err(Unverified::Mismatch), "{field}");
    }
    let mut card = served();
    card["signatures"] = json!([]);
    assert_eq!(check(&card, "old"), Err(Unverified::Unsigned));
}

#[test]
fn fields_that_no_signature_covers_are_not_used() {
    let mut card = AgentCard {
        name: "a".into(),
        ..AgentCard::default()
    };
    sign(&mut card, &[key("old")], "https://a.example/jwks");
    let mut card = json!(card);
    card["url"] = "https://elsewhere.example".into();
    assert_eq!(check(&card, "old").unwrap().supported_interfaces, []);
    card["securitySchemes"] = served()["securitySchemes"].take();
    assert!(check(&card, "old").unwrap().security_schemes.is_empty());
}

#[test]
fn a_shared_secret_is_no_key() {
    assert!(KeySet::read(&json!({"keys": [{"kty": "oct", "k": "c2VjcmV0"}]})).is_err());
    assert_eq!(
        trusting("old").candidates(None, Algorithm::HS256).count(),
        0
    );
}
