//! From the paths that the user names to inputs.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::input::{Input, Reader, parts};

/// An input, as the user knows it.
pub(super) struct Source {
    pub(super) path: String,
    pub(super) stem: String,
    pub(super) input: Input,
    pub(super) warnings: Vec<String>,
}

/// An input that has yet to be read: a file, or the parts of a log.
pub(super) struct Location {
    path: PathBuf,
    files: Vec<PathBuf>,
    application: Option<String>,
    warnings: Vec<String>,
}

pub(super) fn locate(paths: &[PathBuf]) -> Result<Vec<Location>> {
    let locate = |group: parts::Group| {
        let first = group.members.first().map(|&first| &paths[first]);
        let path =
            first.context("an appstatus file has no events: name the folder that it is in")?;
        if path.is_dir() {
            return Location::in_folder(path).with_context(|| path.display().to_string());
        }
        let folder = path.parent().filter(|it| group.members.len() > 1 && *it != Path::new(""));
        Ok(Location::new(folder.unwrap_or(path), paths, group))
    };
    parts::groups(paths).into_iter().map(locate).collect()
}

impl Location {
    fn new(path: &Path, paths: &[PathBuf], group: parts::Group) -> Self {
        let parts::Group { members, application, warnings } = group;
        let files = members.into_iter().map(|member| paths[member].clone()).collect();
        Self { path: path.to_owned(), files, application, warnings }
    }

    fn in_folder(folder: &Path) -> Result<Self> {
        let paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path()));
        let mut paths = paths.collect::<Result<Vec<_>>>()?;
        paths.sort();
        let location = Self::new(folder, &paths, parts::only_group(&paths)?);
        let inner = &location.files[0];
        ensure!(!inner.is_dir(), "it holds only another folder: name {}", inner.display());
        Ok(location)
    }

    pub(super) fn files(&self) -> &[PathBuf] {
        &self.files
    }

    pub(super) fn read(self) -> Result<Source> {
        let mut reader = Reader::default();
        for file in &self.files {
            let name =
                file.file_name().filter(|_| self.files.len() > 1).map(|it| it.to_string_lossy());
            let mut read = || reader.read(File::open(file)?, name.as_deref());
            read().with_context(|| file.display().to_string())?;
        }
        let path = self.path.display().to_string();
        let (input, more) = reader.finish().context(path.clone())?;
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        let stem = || name.split('.').find(|part| !part.is_empty()).unwrap_or("job").to_owned();
        let stem = self.application.unwrap_or_else(stem);
        Ok(Source { path, stem, input, warnings: [self.warnings, more].concat() })
    }
}
