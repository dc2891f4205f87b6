//! What can be done to a variable's value between `${` and `}`.

pub enum VariableOperation {
    Keep,
    /// `${#V}`
    Length,
    /// `${V:=text}`, `${V:-text}` and `${V=text}`, all for an empty value too.
    Default(String),
    /// `${V^}`, `${V^^}`, `${V,}` and `${V,,}`
    Case {
        upper: bool,
        all: bool,
    },
    /// `${V:start}` and `${V:start:length}`
    Slice {
        start: isize,
        length: Option<isize>,
    },
    /// `${V#glob}`, `${V##glob}`, `${V%glob}` and `${V%%glob}`
    Trim {
        end: bool,
        longest: bool,
        glob: String,
    },
    /// `${V/from/to}`, `${V//from/to}`, `${V/#from/to}` and `${V/%from/to}`
    Replace {
        mode: ReplaceMode,
        from: String,
        to: String,
    },
}

pub enum ReplaceMode {
    First,
    Everywhere,
    Start,
    End,
}

impl VariableOperation {
    /// Whether text follows the operator. clusterctl takes any such text for a default.
    pub fn has_argument(&self) -> bool {
        match self {
            Self::Keep | Self::Length | Self::Case { .. } => false,
            Self::Default(_) | Self::Slice { .. } | Self::Trim { .. } | Self::Replace { .. } => {
                true
            }
        }
    }

    /// A bound on the bytes that [`Self::apply`] compares or writes.
    pub fn cost(&self, value: &str) -> usize {
        let passes = match self {
            Self::Trim { glob, .. } => glob.len(),
            Self::Replace { mode: ReplaceMode::Everywhere, from, to } => {
                to.len() / from.len().max(1) + 1
            }
            _ => 0,
        };
        value.len().saturating_mul(passes + 1)
    }

    pub fn apply(self, value: &str) -> String {
        match self {
            Self::Default(text) if value.is_empty() => text,
            Self::Keep | Self::Default(_) => value.to_owned(),
            Self::Length => value.len().to_string(),
            Self::Case { upper, all } => {
                let end = if all { value.len() } else { value.ceil_char_boundary(1) };
                let (head, tail) = value.split_at(end);
                (if upper { head.to_uppercase() } else { head.to_lowercase() }) + tail
            }
            Self::Slice { start, length } => {
                let count = value.chars().count();
                let skip = usize::try_from(start).unwrap_or(count.saturating_add_signed(start));
                let left = count.saturating_sub(skip);
                let take = length
                    .map_or(left, |n| usize::try_from(n).unwrap_or(left.saturating_add_signed(n)));
                value.chars().skip(skip).take(take).collect()
            }
            Self::Trim { end: false, longest, glob } => {
                trim_start(value, &glob, longest).to_owned()
            }
            Self::Trim { end: true, longest, glob } => {
                let reverse = |text: &str| text.chars().rev().collect::<String>();
                reverse(trim_start(&reverse(value), &reverse(&glob), longest))
            }
            Self::Replace { mode, from, to } => match mode {
                ReplaceMode::First => value.replacen(&from, &to, 1),
                ReplaceMode::Everywhere => value.replace(&from, &to),
                ReplaceMode::Start => {
                    value.strip_prefix(&from).map_or(value.into(), |tail| to + tail)
                }
                ReplaceMode::End => {
                    value.strip_suffix(&from).map_or(value.into(), |head| format!("{head}{to}"))
                }
            },
        }
    }
}

/// Removes the shortest or longest prefix that fits a glob of `*` and `?`.
fn trim_start<'a>(value: &'a str, glob: &str, longest: bool) -> &'a str {
    // Every offset at which the part of the glob read so far can end, in order.
    let mut ends = vec![0];
    for wanted in glob.chars() {
        let Some(&earliest) = ends.first() else { break };
        ends = match wanted {
            '*' => (earliest..=value.len()).filter(|end| value.is_char_boundary(*end)).collect(),
            _ => {
                let step = |end: usize| {
                    let next = value[end..].chars().next()?;
                    (wanted == '?' || wanted == next).then(|| end + next.len_utf8())
                };
                ends.into_iter().filter_map(step).collect()
            }
        };
    }
    let end = if longest { ends.last() } else { ends.first() };
    &value[end.copied().unwrap_or(0)..]
}
