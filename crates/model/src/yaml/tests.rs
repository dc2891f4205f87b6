use std::{
    io::Write,
    process::{Command, Stdio},
};

use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;

fn all(text: &str) -> Vec<Value> {
    documents(text).flat_map(|document| document.unwrap().into_items()).collect()
}

fn refusal(text: &str) -> String {
    documents(text).find_map(Result::err).expect("the text is refused").to_string()
}

/// What kubectl makes of the fields, or `None` if it refuses them.
fn by_kubectl(fields: &str) -> Option<Value> {
    let spawned = Command::new("kubectl")
        .args(["label", "--local", "--filename=-", "--output=json", "a=b"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn();
    let mut kubectl = spawned.expect("this test needs kubectl");
    let object = format!("apiVersion: x/v1\nkind: X\nmetadata: {{name: x}}\n{fields}");
    kubectl.stdin.take().unwrap().write_all(object.as_bytes()).unwrap();
    let output = kubectl.wait_with_output().unwrap().stdout;
    serde_json::from_slice::<Value>(&output).ok().map(|mut object| object["v"].take())
}

#[test]
#[ignore = "needs kubectl"]
fn values_and_refusals_are_kubectls() {
    for fields in [
        "v: [y, Y, yes, YES, yEs, n, on, Off, True, tRue, ~, Null, NULL, nUll, 'yes', \"no\"]",
        "v: [0644, 0o17, 0O17, 089, 0x1F, 0X1f, -0x1f, 0b11, -0b11, 1_000, _1, 1_, +1, 0x, 0x+1]",
        "v: [1e3, 1.0, 1.20, .5, -.5, 1., 1e400, 12e03, -0, -0.0, 1_0.5, .e1, +inf, 0x1p2, 1.2.3]",
        "v: [9223372036854775807, -9223372036854775808, 99999999999999999999, 1e21, 00, --1]",
        "v: [1:30, 2001-01-01, 2001-12-14t21:59:43.10-05:00, =, <<, 100m, 1Gi]",
        "v: {1: a, 1.5: b, yes: c, 0644: d, 1.0e3: e, 2001-01-01: f, 0.123456789012: g}",
        "v: {1e10: a, .inf: b, -.inf: c, .nan: d, 1e-5: e, 100000.0: f, 2000000.0: g, 1e21: h}",
        "v: [!!str 1, !!int '1', !!float 1, !!binary aGk=, !foo 1, ! 1, !!bool 'yes', !!null '']",
        "a: &a {p: 1, q: 1}\nb: &b {p: 2, r: 2}\n\
         v: [{p: 0, <<: *a}, {<<: *a, p: 0}, {<<: [*a, *b]}, {'<<': *a}, {!!merge <<: *b}]",
        "v: {a: 1, b: {c: 1}, a: 2, b: {d: 2}}",
        "v: {&k key: &n 1, other: *k, *n : 2}",
        "v:\n  a: \"x\ny\"\n  b: {\nc: 1\n}\n  d:\t1\n  e:\n  f: >\n    one\n    two\n\n    three",
        "v: |\r\n  one\r\n  two\r\n",
        "v: {~: a}",
        "v: .inf",
        "v: {[a]: b}",
        "v: !!int x",
        "v: {<<: 1}",
        "v: &x [*x]",
        "v: *nowhere",
        "v:\n\ta: 1",
        "v: a\u{1}",
        "v: a\0b",
    ] {
        let expected = by_kubectl(fields);
        let read = from_str(fields).ok().map(|mut object| object["v"].take());
        assert_eq!(read, expected, "{fields}");
    }
}

#[test]
fn booleans_and_octals_are_those_of_yaml_1_1() {
    let read = from_str("{mode: 0644, on: yes, day: 2001-01-01, replicas: 2.0}").unwrap();
    assert_eq!(read, json!({"mode": 420, "true": true, "day": "2001-01-01", "replicas": 2}));
}

#[test]
fn a_key_set_twice_is_noted_but_an_override_of_a_merge_is_not() {
    let text = "x: 1\n---\na: &a {p: 1}\nb: {<<: *a, p: 2}\na: 3\n";
    let document = documents(text).nth(1).unwrap().unwrap();
    assert_eq!(document.value, json!({"a": 3, "b": {"p": 2}}));
    assert_eq!(document.duplicates, [DuplicateKey { key: "a".into(), line: 5 }]);
}

#[test]
fn files_as_people_save_them_decode_alike() {
    let clean = "a: |\n  é😀\nb: 1\n";
    let windows = clean.replace('\n', "\r\n");
    let marked = format!("\u{feff}{windows}");
    for text in [&windows, &marked] {
        let little: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big: Vec<u8> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
        for bytes in [text.as_bytes(), &little, &big] {
            assert_eq!(decode(bytes).unwrap(), clean);
            let (encoding, text) = Encoding::read(bytes).unwrap();
            assert_eq!(encoding.write(&text), bytes);
        }
    }
    assert!(decode(b"a: 1\nb: caf\xe9\n").unwrap_err().to_string().starts_with("line 2: "));
    assert!(decode(b"\xff\xfea\0b").is_err());
    assert_eq!(decode(b"\xff\xfea\0\n\0\0\xd8b\0").unwrap_err().line(), Some(2));
    assert_eq!(decode("a: \u{fffd}".as_bytes()).unwrap(), "a: \u{fffd}");
}

#[test]
fn empty_documents_and_stray_byte_order_marks_are_passed_over() {
    let text = "\u{feff}---\n---\n# note\n--- # more\na: 1\n...\n---\n\u{feff}b: 2\n\
                \u{feff}---\nnull\n--- {c: 3}\n---";
    assert_eq!(all(text), [json!({"a": 1}), json!({"b": 2}), json!({"c": 3})]);
    assert_eq!(all("%YAML 1.1\n---\na: |\n  ---\n"), [json!({"a": "---\n"})]);
    assert_eq!(from_str("# nothing\n"), Ok(Value::Null));
    assert!(from_str("a: 1\n---\nb: 2").unwrap_err().to_string().starts_with("line 3: "));
}

#[test]
fn json_objects_may_follow_one_another() {
    let text = "{\n\t\"a\": \"\\ud83d\\ude00\\/\"\n}\n{\"b\":1}{\"c\":[]}\n---\n{d: yes}";
    let expected = [json!({"a": "😀/"}), json!({"b": 1}), json!({"c": []}), json!({"d": true})];
    assert_eq!(all(text), expected);
    assert!(refusal("{\"a\":1}\n{\"b\":2}\n{\"c\":]}").starts_with("line 3: "));
}

#[test]
fn lists_give_their_items() {
    let text = "kind: List\nitems:\n- kind: A\n\
                - {apiVersion: v1, kind: PodList, items: [{x: 1}]}\n- kind: List\n\
                ---\n{kind: AllowList, spec: 1}";
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "x": 1});
    assert_eq!(all(text), [json!({"kind": "A"}), pod, json!({"kind": "AllowList", "spec": 1})]);
}

#[test]
fn an_error_gives_the_line_in_the_file_and_none_of_its_content() {
    for broken in
        ["b: @hunter2", "b: *hunter2", "b: !!int hunter2", "b: hunter2: c", "\tb: hunter2"]
    {
        let message = refusal(&format!("x: 1\n---\n# note\na:\n{broken}\n"));
        assert!(message.starts_with("line 5: "), "{message}");
        assert!(!message.contains("hunter2") && !message.contains('@'), "{message}");
    }
    assert!(refusal("a:\n\tb: 1").contains("use spaces"));
}

#[test]
fn an_alias_bomb_is_refused() {
    let mut text = String::from("a0: &a0 [x, x, x, x, x, x, x, x, x]\n");
    for level in 1..30 {
        text += &format!("a{level}: &a{level} [{}]\n", format!("*a{},", level - 1).repeat(9));
    }
    assert!(refusal(&text).contains("aliases expand"));
}

#[test]
fn whatever_is_deep_enough_to_be_read_survives_json() {
    let nest = |depth, core: &str| format!("{}{core}{}", "[".repeat(depth), "]".repeat(depth));
    let deepest = from_str(&nest(100, "1")).unwrap();
    assert!(serde_json::from_str::<Value>(&nest(20, &deepest.to_string())).is_ok());
    let by_alias = format!("a: &a {}\nb: {}", nest(60, "1"), nest(60, "*a"));
    for text in [nest(101, "1"), nest(100_000, ""), "- ".repeat(100_000), by_alias] {
        assert!(refusal(&text).contains("nested over 100 deep"));
    }
}

#[test]
fn the_budget_fits_a_large_crd_and_is_per_document() {
    let field = |n| format!("f{n}:\n  type: string\n  description: {}\n", "word ".repeat(30));
    let crd: String = (0..25_000).map(field).collect();
    assert!(crd.len() > 4 << 20);
    assert!(from_str(&crd).is_ok());
    let maps = |count| format!("[{}]\n", "{},".repeat(count));
    assert_eq!(documents(&[maps(100_000), maps(100_000)].join("---\n")).flatten().count(), 2);
    assert!(refusal(&maps(200_000)).contains("over 128 MiB"));
}

#[test]
fn output_is_laid_out_as_kubectls() {
    let value =
        json!({"a": [{"b": "yes", "c": "one\n\ntwo\n"}, ["--flag", "1.20"]], "d": {"e": {}}});
    let expected =
        "a:\n- b: \"yes\"\n  c: |\n    one\n\n    two\n- - --flag\n  - \"1.20\"\nd:\n  e: {}\n";
    assert_eq!(to_string(&value).unwrap(), expected);
}

#[test]
#[ignore = "needs kubectl"]
fn kubectl_reads_back_awkward_strings() {
    let long = "k".repeat(2000);
    let strings = [
        "yes",
        "n",
        "0644",
        "1_000",
        "1e3",
        "~",
        "",
        " a",
        "a: b",
        "a #b",
        "- a",
        "-",
        "<<",
        "1:30",
        "2001-01-01",
        "---",
        "a\n b",
        "a\n\n",
        "\n",
        "a\r\n",
        "\u{7f}\u{85}\u{2028}",
        "😀",
        "y",
        "Off",
        "=",
        "_1",
        "1_",
        "-_1",
        "._1",
        "1e_3",
        "0_x1",
        "0X1f",
        "089",
        "+.inf",
        "1.",
        "1.2.3",
        "...",
        "? a",
        "a:",
        " a\nb",
        "\ta\nb",
        "a \nb",
        "\n a",
        "\u{a0}a",
        "\u{feff}",
        &long,
    ];
    let value: Value = strings.iter().map(|text| (*text, *text)).collect();
    let read = by_kubectl(&to_string(&json!({"v": value})).unwrap());
    assert_eq!(read, Some(value));
}

fn any_value() -> impl Strategy<Value = Value> {
    let text = || {
        prop_oneof![
            "[-+._01exXob]{1,5}",
            "[-a0 1.:#\n\t'\"yn_<?\\[{|%e]{0,6}",
            any::<String>(),
            "(?s).{0,4}"
        ]
    };
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<i32>().prop_map(|n| Value::from(f64::from(n) + 0.25)),
        text().prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 24, 4, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((text(), inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #[test]
    fn what_is_written_as_yaml_or_json_reads_back(value in any_value()) {
        prop_assert_eq!(&from_str(&to_string(&value).unwrap()).unwrap(), &value);
        prop_assert_eq!(&from_str(&format!("{value:#}")).unwrap(), &value);
        prop_assert_eq!(&from_str(&escape_json(&value.to_string())).unwrap(), &value);
    }

    #[test]
    fn an_error_in_any_text_lies_within_it(text in "([-a0 :#\n\t'\"&*<?\\[\\]{}|%!,\u{feff}]|\n---\n){0,30}") {
        if let Some(error) = documents(&text).find_map(Result::err) {
            prop_assert!(error.line().is_some_and(|line| line <= text.lines().count() + 1));
        }
    }
}
