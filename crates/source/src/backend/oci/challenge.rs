//! Reads the `WWW-Authenticate` header with which a registry names its token service.
//!
//! Registries and the proxies before them write it loosely, with URLs and scopes out of quotes or
//! with spaces for commas, so a parser for RFC 9110's grammar would lock them out.

use url::Url;

pub struct BearerChallenge {
    pub realm: Url,
    /// `service` if there is one, then each `scope`.
    pub parameters: Vec<(&'static str, String)>,
}

impl BearerChallenge {
    /// How to ask for a token to pull from `repository`, if the header has a Bearer challenge.
    pub fn parse(header: &str, registry: &Url, repository: &str) -> Option<Self> {
        let given = bearer_parameters(header);
        let parameter = |wanted: &str| {
            let (_, value) = given.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted))?;
            Some(value.as_str())
        };
        let realm = parameter("realm")?;
        let realm = if realm.starts_with('/') { registry.join(realm) } else { Url::parse(realm) };
        let mut parameters = Vec::from_iter(parameter("service").map(|it| ("service", it.into())));
        // A proxy may know the repository by another name, which only its challenge tells.
        let suggested = parameter("scope").unwrap_or_default().split_whitespace();
        let own = format!("repository:{repository}:pull");
        for scope in [own].into_iter().chain(suggested.take(4).filter_map(pull_scope)) {
            if !parameters.contains(&("scope", scope.clone())) {
                parameters.push(("scope", scope));
            }
        }
        Some(Self { realm: realm.ok()?, parameters })
    }
}

/// No more than a pull is ever asked for. A scope without actions, as ECR Public's `aws`, is kept.
fn pull_scope(scope: &str) -> Option<String> {
    match scope.rsplit_once(':') {
        Some((name, _)) if name.starts_with("repository:") => Some(format!("{name}:pull")),
        Some(_) => None,
        None => Some(scope.to_owned()),
    }
}

fn bearer_parameters(mut rest: &str) -> Vec<(&str, String)> {
    let (mut parameters, mut in_bearer, mut in_scope) = (Vec::new(), false, false);
    loop {
        rest = rest.trim_start_matches(is_separator);
        if rest.is_empty() {
            return parameters;
        }
        let (word, after) =
            rest.split_at(rest.find(|c| is_separator(c) || c == '=').unwrap_or(rest.len()));
        rest = after;
        if let Some(after) = rest.trim_start().strip_prefix('=') {
            let (value, after) = value(after.trim_start());
            rest = after;
            in_scope = word.eq_ignore_ascii_case("scope");
            if in_bearer {
                parameters.push((word, value));
            }
        } else if !(in_scope && is_action(word)) {
            in_bearer = word.eq_ignore_ascii_case("bearer");
        }
    }
}

/// What follows a comma or space in a scope that has no quotes, and is no new challenge.
fn is_action(word: &str) -> bool {
    matches!(word, "pull" | "push" | "delete" | "metadata_read" | "*") || word.contains(':')
}

fn is_separator(c: char) -> bool {
    c == ',' || c == ';' || c.is_whitespace()
}

/// The value that `text` starts with, and what follows it.
fn value(text: &str) -> (String, &str) {
    let mut chars = text.chars();
    let Some(quote @ ('"' | '\'')) = chars.next() else {
        let (value, rest) = text.split_at(text.find(is_separator).unwrap_or(text.len()));
        return (value.to_owned(), rest);
    };
    let mut value = String::new();
    while let Some(c) = chars.next().filter(|c| *c != quote) {
        value.extend(if c == '\\' { chars.next() } else { Some(c) });
    }
    (value, chars.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn asked(header: &str) -> Option<String> {
        let registry = "https://a.test/v2/shop/".parse().unwrap();
        let BearerChallenge { realm, parameters } =
            BearerChallenge::parse(header, &registry, "shop")?;
        let parameters = parameters.iter().map(|(name, value)| format!(" {name}={value}"));
        Some(format!("{realm}{}", String::from_iter(parameters)))
    }

    #[test]
    fn a_challenge_is_read_however_loosely_it_is_written() {
        for header in [
            r#"Bearer realm="https://a.test/t",service="r",scope="repository:shop:pull""#,
            r#"bearer scope="repository:shop:pull,push", Realm = "https://a.test/t",service=r,"#,
            r#"Bearer realm=https://a.test/t,scope=repository:shop:pull,push,service=r"#,
            r#"Bearer realm='https://a.test/t' service='r'"#,
            r#"Bearer realm="/t"; service="r"; error="accès refusé""#,
            r#"Bearer error="a \"realm=x\", b",realm="https://a.test/t",service="\r""#,
            r#"Basic realm="https://b.test", service="b", Bearer realm="https://a.test/t",service=r"#,
            r#"Negotiate YWJj==, NTLM, Bearer realm="https://a.test/t",service=r"#,
            r#"Basic realm=Some Registry, Bearer realm="https://a.test/t",service=r"#,
        ] {
            let expected = "https://a.test/t service=r scope=repository:shop:pull";
            assert_eq!(asked(header).as_deref(), Some(expected), "{header}");
        }
    }

    #[test]
    fn only_a_pull_is_asked_for_whatever_the_challenge_suggests() {
        let header = r#"Bearer realm="https://a.test/t?x=1",scope="repository:up/shop:push,* registry:catalog:* aws", Basic service="b""#;
        assert_eq!(
            asked(header).unwrap(),
            "https://a.test/t?x=1 scope=repository:shop:pull scope=repository:up/shop:pull scope=aws"
        );
    }

    #[test]
    fn other_challenges_name_no_token_service() {
        for header in
            [r#"Basic realm="https://a.test""#, "Bearer", r#"Bearer realm="open"#, "=\"=", ""]
        {
            assert_eq!(asked(header), None);
        }
    }
}
