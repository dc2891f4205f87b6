use super::*;

fn substitute(text: &str) -> Result<String, String> {
    substitute_in(false, &[text])
}

fn substitute_in(is_provider: bool, files: &[&str]) -> Result<String, String> {
    let values = [("V", "foo.bar.baz"), ("UP", "ÉCHO"), ("EMPTY", ""), ("RAW", "${V} $$")];
    let values = values.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
    let limits = crate::RenderLimits { bytes: 4000, ..Default::default() };
    let sandbox = RenderSandbox::open(limits, &Default::default(), Default::default());
    let mut substitution = VariableSubstitution::new(&values, is_provider, &sandbox);
    let texts = files.iter().map(|text| substitution.apply("a.yaml", text));
    let text = texts.collect::<Result<String, _>>().map_err(|fault| fault.message)?;
    substitution.finish().map(|()| text).map_err(|fault| fault.message)
}

#[test]
fn every_form_of_the_syntax_is_read() {
    for (text, expected) in [
        ("a${V}b ${ V } [${EMPTY}]", "afoo.bar.bazb foo.bar.baz []"),
        (r"$V $(V) $$ $${V} $$$$ \\ \/ $", r"$V $(V) $ ${V} $$ \\ \/ $"),
        ("${RAW}", "${V} $$"),
        ("${NO:=a} ${NO:-b/c} ${NO=d} ${EMPTY:=e} [${NO:=}]", "a b/c d e []"),
        (r#"${NO:=""} ${NO:=a\b} ${NO:=x${UP}y} ${UP:=${UNUSED}}"#, r#""" a\b xÉCHOy ÉCHO"#),
        ("${#V} ${V^} ${V^^} ${UP,} ${UP,,}[${EMPTY^}]", "11 Foo.bar.baz FOO.BAR.BAZ éCHO écho[]"),
        (
            "${V:4} ${V:4:3} ${V: -3} ${V:8:99} ${V:0:-4} [${V:99}]",
            "bar.baz bar baz baz foo.bar []",
        ),
        ("${V#*.} ${V##*.} ${V%.*} ${V%%.*}", "bar.baz baz foo.bar foo"),
        ("${V#f??} ${V#x} ${UP#?}", ".bar.baz foo.bar.baz CHO"),
        ("${V/ba/x} ${V//ba/x} ${V//.}", "foo.xr.baz foo.xr.xz foobarbaz"),
        (r"${V/#foo/x} ${V/%baz/a/b} ${V//./\/}", "x.bar.baz foo.bar.a/b foo/bar/baz"),
    ] {
        assert_eq!(substitute(text).as_deref(), Ok(expected), "{text}");
    }
}

#[test]
fn all_missing_variables_are_named_once() {
    let message = substitute("${B} ${A^^} ${B} ${#C} ${D} ${E} ${F} ${G:=g}").unwrap_err();
    assert!(message.contains("no value: A, B, C, D, E, F;"), "{message}");
}

/// The expected texts are those of drone/envsubst, under the check of clusterctl's `SimpleProcessor`.
#[test]
fn a_variable_is_optional_if_its_first_use_has_an_argument() {
    for (text, expected) in [
        ("[${NO/#arn/eks.amazonaws.com/role-arn: arn}]", "[]"),
        ("[${NO/a/b}${NO2//a/}${NO3/%a/b}]", "[]"),
        ("[${NO#a}${NO2##a}${NO3%a}${NO4%%a}]", "[]"),
        ("[${NO:1}${NO2:1:2}]", "[]"),
        ("${NO:=a} [${NO}${NO^^}] ${#NO}", "a [] 0"),
        ("[${NO#a}${NO}]", "[]"),
        ("[${NO:=${NO2}}${NO}] ${V/foo/${NO3}}", "[] .bar.baz"),
    ] {
        assert_eq!(substitute(text).as_deref(), Ok(expected), "{text}");
    }
    for text in ["${NO} ${NO:=a}", "${NO,} ${NO#a}", "${NO:=} ${NO}", "${V:=${NO:=a}} ${NO}"] {
        assert!(substitute(text).unwrap_err().contains("no value: NO;"), "{text}");
    }
    assert!(substitute_in(false, &["${NO:=a}", "${NO}"]).unwrap_err().contains("no value: NO;"));
}

#[test]
fn a_provider_may_hold_what_clusterctl_misreads() {
    let text = "${NO:?a} ${NO2:+b} ${UP:+b} ${UP:x} ${UP:1:x} [${NO3:x}]";
    assert_eq!(substitute_in(true, &[text]).as_deref(), Ok("a b ÉCHO ÉCHO ÉCHO []"));
}

#[test]
fn bad_syntax_is_refused_with_its_line() {
    let nested = "${A:=".repeat(10_000);
    for text in
        ["${", "${}", "${V", "${a.b}", "${V:x}", "${V:?no}", "${V:=a\nb\n", "${Vé€}", &nested]
    {
        let message = substitute(&format!("a\n{text}")).unwrap_err();
        assert!(message.starts_with("a.yaml, line 2: `${`"), "{message}");
    }
}

#[test]
fn replacements_cannot_multiply_without_bound() {
    let bomb = format!("{}x{}", "${V///".repeat(12), "}".repeat(12));
    let bomb = bomb.replace("///", "//a/${V}${V}");
    assert!(substitute(&bomb).unwrap_err().contains("too much text"));
}
