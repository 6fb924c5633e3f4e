//! Which files are parts of one Spark log, and in what order, going by their names.

use std::path::Path;

use anyhow::{Result, bail};
use indexmap::IndexMap;

/// One input, which is a whole file or the parts of a log.
pub(crate) struct Group {
    /// Positions among the paths, in the order in which to read them.
    pub(crate) members: Vec<usize>,
    /// The id of the application, if the parts are named after it.
    pub(crate) application: Option<String>,
    pub(crate) warnings: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Owner<'a> {
    Itself(usize),
    Rolling(&'a str),
    Databricks,
}

/// These sort in the order of their events.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Part<'a> {
    /// An empty file that says whether the application has ended.
    Status,
    /// A compact part stands for all parts up to its number.
    Numbered(u64, Compact),
    Dated(&'a str),
    Last,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Compact {
    Yes,
    No,
}

fn part_named(name: &str) -> Option<(Owner<'_>, Part<'_>)> {
    let stem = name.split('.').next()?;
    if let Some(application) = stem.strip_prefix("appstatus_") {
        return Some((Owner::Rolling(application), Part::Status));
    }
    if let Some((number, application)) =
        stem.strip_prefix("events_").and_then(|it| it.split_once('_'))
    {
        let compact = if name.ends_with(".compact") { Compact::Yes } else { Compact::No };
        return Some((Owner::Rolling(application), Part::Numbered(number.parse().ok()?, compact)));
    }
    // Databricks renames `eventlog` to the likes of `eventlog-2024-05-01--13-30.gz` as it rolls over.
    let is_date =
        |text: &str| text.contains("--") && text.chars().all(|it| it == '-' || it.is_ascii_digit());
    match stem.strip_prefix("eventlog")? {
        "" => Some((Owner::Databricks, Part::Last)),
        date => is_date(date).then_some((Owner::Databricks, Part::Dated(date))),
    }
}

/// The inputs that `paths` make up, in the order of their first mention.
pub(crate) fn groups(paths: &[impl AsRef<Path>]) -> Vec<Group> {
    let mut owners = IndexMap::<_, Vec<_>>::new();
    for (position, path) in paths.iter().map(AsRef::as_ref).enumerate() {
        let named = path.file_name().and_then(|name| part_named(name.to_str()?));
        let (owner, part) = named.unwrap_or((Owner::Itself(position), Part::Last));
        owners.entry((path.parent(), owner)).or_default().push((part, position));
    }
    owners.into_iter().map(|((_, owner), parts)| group(owner, parts)).collect()
}

/// The one input among the `paths` in a folder or a zip file.
pub(crate) fn only_group(paths: &[impl AsRef<Path>]) -> Result<Group> {
    let name = |position: usize| {
        paths[position].as_ref().file_name().unwrap_or_default().to_string_lossy()
    };
    // Hadoop keeps checksums in hidden files, and macOS its own notes.
    let is_wanted =
        |group: &Group| group.members.first().is_some_and(|&it| !name(it).starts_with('.'));
    let mut groups = groups(paths).into_iter().filter(is_wanted);
    let Some(only) = groups.next() else { bail!("there is no log or other input in it") };
    if let Some(other) = groups.next() {
        let [one, other] = [&only, &other].map(|group| name(group.members[0]));
        bail!(
            "it holds {one:?} and {other:?}, which are not parts of one log: name the files to read"
        );
    }
    Ok(only)
}

fn group(owner: Owner<'_>, mut parts: Vec<(Part<'_>, usize)>) -> Group {
    parts.sort_unstable();
    parts.retain(|&(part, _)| part != Part::Status);
    let number = |part| if let Part::Numbered(number, _) = part { Some(number) } else { None };
    // A part may lie beside its own unpacked copy, or its compact one.
    parts.dedup_by(|a, b| a.0 == b.0 || number(a.0).is_some() && number(a.0) == number(b.0));

    let mut warnings = Vec::new();
    if let Some(last) = parts.iter().rposition(|it| matches!(it.0, Part::Numbered(_, Compact::Yes)))
    {
        parts.drain(..last);
        warnings.push("the log was compacted, which drops the jobs that had ended by then".into());
    }
    let numbers = Vec::from_iter(parts.iter().filter_map(|&(part, _)| number(part)));
    let gap = numbers.windows(2).find(|pair| pair[0] + 1 != pair[1]);
    warnings.extend(gap.map(|pair| format!("the log lacks part {}", pair[0] + 1)));
    Group {
        members: parts.into_iter().map(|(_, position)| position).collect(),
        application: if let Owner::Rolling(id) = owner { Some(id.to_owned()) } else { None },
        warnings,
    }
}
