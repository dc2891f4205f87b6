use serde_json::json;

use super::*;

#[test]
fn a_secret_is_blanked_plain_quoted_and_encoded() {
    let mut redactor = Redactor::default();
    redactor.add_values(&json!({"db": ["pa\"ssword", 987654], "on": "a"}));
    let message = r#"a pa"ssword "pa\"ssword" cGEic3N3b3Jk 987654"#;
    assert_eq!(redactor.redact(message), r#"a *** "***" *** ***"#);
}

#[test]
fn a_secret_is_blanked_as_go_escapes_it() {
    let mut redactor = Redactor::default();
    redactor.add("salt&<pepper>");
    assert_eq!(redactor.redact(r"is salt\u0026\u003cpepper\u003e"), "is ***");
}

#[test]
fn a_secrets_data_is_blanked_decoded_too() {
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "data": {"k": "aHVudGVyMg=="}});
    let mut redactor = Redactor::default();
    redactor.add_object(&secret.try_into().unwrap());
    assert_eq!(redactor.redact("hunter2, aHVudGVyMg=="), "***, ***");
}

fn hiding(secret: &str) -> Redactor {
    let mut redactor = Redactor::default();
    redactor.add(secret);
    redactor
}

#[test]
fn only_the_secrets_are_stored_and_compared() {
    let mut redactor = hiding("hunter2");
    redactor.spare("shop");
    redactor.extend_plain(hiding("not from a Secret"), |_| true);
    assert_eq!(json!(redactor), json!(["hunter2"]));
    assert_eq!(serde_json::from_str::<Redactor>(r#"["hunter2"]"#).unwrap(), redactor);
}

#[test]
fn a_short_secret_is_blanked_whole_in_each_spelling() {
    for (secret, spelled) in [
        ("a'b\"c", r#"a\'b"c"#),
        ("a'b\"c", r#"a''b"c"#),
        ("a'b\"c", r#"a'\''b\"c"#),
        ("a'b\"c", r#"a'b\\\\\\\"c"#),
        ("a'b\"c", "a&#39;b&quot;c"),
        ("a\\nb'", r"a\\nb\'"),
        ("a b+c", "a+b%2Bc"),
        ("a b+c", "a%20b+c"),
        ("a b c", "a b\n    c"),
        ("a\nb\nc", r"a\nb\nc"),
        ("é\u{1}😀", r"\u00e9\x01\ud83d\ude00"),
        ("é\u{1}😀", r"é\u0001\U0001F600"),
        ("hush", "dXNlcjpodXNo"),
        ("hush", "68757368"),
        ("hush", "0x68, 0x75, 0x73, 0x68"),
        ("hush", "104 117 115 104"),
        ("1234567", "1.234567e+06"),
        ("1234567", "1,234,567"),
        ("12345678900", "1.23456789×10¹⁰"),
    ] {
        assert_eq!(hiding(secret).redact(&format!("got ({spelled}).")), "got (***).", "{spelled}");
    }
}

#[test]
fn what_is_left_of_a_cut_or_split_secret_is_blanked() {
    for (secret, message, expected) in [
        ("opensesame", "cannot unmarshal !!str `openses...`", "cannot unmarshal !!str `***...`"),
        ("open sesame", r#"function "open" not defined"#, r#"function "***" not defined"#),
        ("correcthorsebattery", "no host correcthorseb", "no host ***"),
        ("red,green,blue", "got [red green blue]", "got [***]"),
        ("Xk29/Lm40qq", "bad part Lm40qq of xk29", "bad part *** of ***"),
    ] {
        assert_eq!(hiding(secret).redact(message), expected);
    }
    let key = BASE64_STANDARD.encode(Vec::from_iter(0..=255));
    let file = hiding(&format!("# the key of the server\nkey: {key}\n"));
    assert_eq!(
        file.redact(&format!("the server refused {}", &key[9..99])),
        "the server refused ***"
    );
}

#[test]
fn words_and_names_that_a_secret_also_holds_stay_readable() {
    let mut redactor = hiding("postgres://admin:my-password@shop-database-0.production/orders");
    redactor.spare("shop-database-0");
    redactor.spare("production");
    redactor.extend_plain(hiding("registry.example.com/team/worker"), |_| true);
    let message = "Pod production/shop-database-0: at '/password': admin cannot pull \
                   registry.example.com/team/other";
    assert_eq!(redactor.redact(message), message);

    let mut fields = json!({"user": "admin", "path": "production/orders", "scheme": "postgres"});
    let mut expected = fields.clone();
    (fields["cut"], expected["cut"]) = (json!("postgres://admin:my"), json!("***"));
    hiding("postgres://admin:my-password@production/orders").redact_value(&mut fields);
    assert_eq!(fields, expected);
}

#[test]
fn a_huge_message_is_cut_without_showing_the_secret_at_the_cut() {
    let secret = String::from_iter((0..20_000).map(|number| format!("{number}-")));
    let shown = hiding(&secret).redact(&format!("got {secret} at last"));
    assert_eq!(shown, "got *** at last");
}

proptest::proptest! {
    #[test]
    fn any_secret_is_blanked_in_any_text_however_often_it_is_quoted(
        secret in r#"[!-~é😀][ -~é😀\n\t]{2,30}[!-~é😀]"#,
        noise in r"[\\%&#;'uUx0-9a-f é×⁰\n]{0,30}",
        depth in 0..=3,
    ) {
        let quote = |text: String, _| Value::from(text).to_string();
        let message = (0..depth).fold(format!("「{secret}」"), quote);
        let shown = hiding(&secret).redact(&format!("{noise} {message}"));
        proptest::prop_assert!(shown.contains("「***」"), "{shown}");
    }
}
