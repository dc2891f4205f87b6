//! Finds paths in the bodies of macros and attributes, which `syn` leaves as plain tokens.

use proc_macro2::{Spacing, TokenStream, TokenTree};

/// Each run of `a::b::c` in `tokens`, with its line. With `in_strings`, also each string that
/// holds such a path, as in `#[serde(with = "crate::a")]`.
pub fn paths(tokens: TokenStream, in_strings: bool) -> Vec<(usize, Vec<String>)> {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let mut found = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        let line = token.span().start().line;
        match token {
            TokenTree::Group(group) => found.extend(paths(group.stream(), in_strings)),
            TokenTree::Literal(literal) if in_strings => {
                if let Ok(path) = syn::parse_str::<syn::Path>(literal.to_string().trim_matches('"'))
                    && path.segments.len() > 1
                {
                    found.push((line, segments(&path)));
                }
            }
            TokenTree::Ident(first) if starts_path(&tokens[..index], first) => {
                let mut segments = vec![first.to_string()];
                let mut rest = &tokens[index + 1..];
                while let [left, right, TokenTree::Ident(next), after @ ..] = rest
                    && is_separator(left, right)
                {
                    segments.push(next.to_string());
                    rest = after;
                }
                if segments.len() > 1 || !follows_key(rest) {
                    found.push((line, segments));
                }
            }
            _ => {}
        }
    }
    found
}

pub fn segments(path: &syn::Path) -> Vec<String> {
    path.segments.iter().map(|segment| segment.ident.to_string()).collect()
}

/// False for a later segment, a field or method, a lifetime and a macro's `$variable`.
fn starts_path(before: &[TokenTree], name: &proc_macro2::Ident) -> bool {
    match before {
        [.., left, right] if is_separator(left, right) => false,
        [.., left, right] if is_punct(left, '.') && is_punct(right, '.') => true,
        [.., last] if is_punct(last, '$') => name == "crate",
        [.., last] => !is_punct(last, '.') && !is_punct(last, '\''),
        [] => true,
    }
}

/// Whether `rest` starts with the `:` of `field: value` or the `=` of `key = value`.
fn follows_key(rest: &[TokenTree]) -> bool {
    let Some(TokenTree::Punct(punct)) = rest.first() else { return false };
    matches!(punct.as_char(), ':' | '=') && punct.spacing() == Spacing::Alone
}

fn is_separator(left: &TokenTree, right: &TokenTree) -> bool {
    let joint = matches!(left, TokenTree::Punct(punct) if punct.spacing() == Spacing::Joint);
    joint && is_punct(left, ':') && is_punct(right, ':')
}

fn is_punct(token: &TokenTree, character: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == character)
}
