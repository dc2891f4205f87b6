//! Reads the `WWW-Authenticate` header with which a registry names its token service.

use http_auth::ChallengeParser;
use url::Url;

/// Where to ask for a token to pull from `repository`, if the header has a Bearer challenge.
pub fn token_url(header: &str, repository: &str) -> Option<Url> {
    let mut challenges = ChallengeParser::new(header).map_while(Result::ok);
    let bearer = challenges.find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer"))?;
    let parameter = |wanted: &str| {
        let (_, value) =
            bearer.params.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted))?;
        Some(value.to_unescaped())
    };
    let mut url = Url::parse(&parameter("realm")?).ok()?;
    // The scope is never taken from the challenge: no more than a pull is ever asked for.
    url.query_pairs_mut()
        .extend_pairs(parameter("service").map(|service| ("service", service)))
        .append_pair("scope", &format!("repository:{repository}:pull"));
    Some(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_pull_is_asked_for_whatever_the_challenge_suggests() {
        let challenge =
            r#"bearer scope="repository:a:pull,push", realm="https://a.test/t?x=1",service=r"#;
        assert_eq!(
            token_url(challenge, "team/shop").unwrap().as_str(),
            "https://a.test/t?x=1&service=r&scope=repository%3Ateam%2Fshop%3Apull"
        );
    }

    #[test]
    fn a_quoted_value_may_hold_escapes() {
        let header = r#"Bearer error="a \"realm=x\", b",realm="https://a.test/t",service="r\"s""#;
        assert_eq!(
            token_url(header, "shop").unwrap().as_str(),
            "https://a.test/t?service=r%22s&scope=repository%3Ashop%3Apull"
        );
    }

    #[test]
    fn of_several_challenges_only_the_bearers_parameters_count() {
        let (basic, bearer) =
            (r#"Basic realm="https://b.test", service="b""#, r#"Bearer realm="https://a.test/t""#);
        for header in [format!("{basic}, {bearer}"), format!("{bearer}, {basic}")] {
            assert_eq!(
                token_url(&header, "shop").unwrap().as_str(),
                "https://a.test/t?scope=repository%3Ashop%3Apull"
            );
        }
    }

    #[test]
    fn other_challenges_name_no_token_service() {
        for challenge in [r#"Basic realm="https://a.test""#, "Bearer", r#"Bearer realm="open"#] {
            assert_eq!(token_url(challenge, "shop"), None);
        }
    }
}
