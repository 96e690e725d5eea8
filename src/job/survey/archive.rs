//! Unpacks shipped archives.
//!
//! Nothing can lead a write out of the target folder: names may not hold `..`, and symbolic links
//! are made last, when the folders that they are in already exist. So no link is ever followed.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime};

use tar::EntryType;

use crate::error::{About, Result, quoted};
use crate::io::codec::Codec;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Archive {
    Zip,
    Tar,
}

impl Archive {
    pub fn of_path(path: &Path) -> Option<Self> {
        let name = path.file_name()?.as_encoded_bytes().to_ascii_lowercase();
        let kinds = [
            (".zip", Self::Zip),
            (".jar", Self::Zip),
            (".tar", Self::Tar),
            (".tgz", Self::Tar),
            (".tar.gz", Self::Tar),
        ];
        kinds.into_iter().find_map(|(suffix, kind)| name.ends_with(suffix.as_bytes()).then_some(kind))
    }

    /// Makes `folder` and fills it. As on a cluster, files become read-only and executable.
    pub fn unpack(self, archive: &Path, folder: &Path) -> Result<()> {
        fs::create_dir(folder).about(folder.display())?;
        let mut tree = Tree { folder, links: BTreeMap::new() };
        let unpacked = File::open(archive).map(BufReader::new).and_then(|file| match self {
            Self::Zip => unzip(file, &mut tree),
            Self::Tar => untar(file, &mut tree),
        });
        unpacked.and_then(|()| tree.make_links()).about(format_args!("cannot unpack {}", archive.display()))
    }
}

fn unzip(file: BufReader<File>, tree: &mut Tree) -> io::Result<()> {
    let mut zip = zip::ZipArchive::new(file)?;
    for index in 0..zip.len() {
        let mut entry = zip.by_index(index)?;
        let name = PathBuf::from(&*entry.name()?);
        let content = if entry.is_dir() {
            Content::Folder
        } else if entry.is_symlink() {
            let mut target = Vec::new();
            entry.take(libc::PATH_MAX as u64).read_to_end(&mut target)?;
            Content::Symlink(OsString::from_vec(target).into())
        } else {
            Content::File { size: entry.size(), bytes: &mut entry, modified: None }
        };
        tree.add(&name, content)?;
    }
    Ok(())
}

fn untar(mut file: BufReader<File>, tree: &mut Tree) -> io::Result<()> {
    // Hadoop leaves this to `tar`, which goes by the content.
    let is_gzip = file.fill_buf()?.starts_with(b"\x1f\x8b");
    let mut tar = tar::Archive::new(if is_gzip { Codec::Gzip.decoder(file)? } else { Box::new(file) });
    // The library's complaints quote the raw header.
    let unreadable = |error: io::Error| match error.kind() {
        io::ErrorKind::Other => io::Error::other("it is damaged, truncated or not a tar archive"),
        _ => error,
    };
    for entry in tar.entries()? {
        let mut entry = entry.map_err(unreadable)?;
        let (name, target) = (entry.path()?.into_owned(), entry.link_name()?.unwrap_or_default().into_owned());
        let content = match entry.header().entry_type() {
            EntryType::Directory => Content::Folder,
            EntryType::Symlink => Content::Symlink(target),
            EntryType::Link => Content::HardLink(target),
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                // Python trusts a compiled module only if its source keeps its time.
                let age = entry.header().mtime().ok().map(Duration::from_secs);
                let modified = age.and_then(|age| SystemTime::UNIX_EPOCH.checked_add(age));
                Content::File { size: entry.size(), bytes: &mut entry, modified }
            }
            _ => continue,
        };
        tree.add(&name, content)?;
    }
    // The checksum of gzip comes after the archive's end.
    io::copy(&mut tar.into_inner(), &mut io::sink()).map(drop)
}

enum Content<'a> {
    Folder,
    File { size: u64, bytes: &'a mut dyn Read, modified: Option<SystemTime> },
    Symlink(PathBuf),
    HardLink(PathBuf),
}

struct Tree<'a> {
    folder: &'a Path,
    /// The symbolic links that are yet to be made, with their targets.
    links: BTreeMap<PathBuf, PathBuf>,
}

impl Tree<'_> {
    fn place(&self, name: &Path) -> io::Result<PathBuf> {
        name.components().try_fold(self.folder.to_owned(), |path, component| match component {
            Component::Normal(part) => Ok(path.join(part)),
            Component::RootDir | Component::CurDir => Ok(path),
            _ => Err(io::Error::other("it leads outside the archive's folder")),
        })
    }

    fn add(&mut self, name: &Path, content: Content) -> io::Result<()> {
        self.create(name, content).map_err(|error| about_entry(name, error))
    }

    fn create(&mut self, name: &Path, content: Content) -> io::Result<()> {
        let path = self.place(name)?;
        if !matches!(content, Content::Folder) {
            fs::create_dir_all(path.parent().unwrap_or(self.folder))?;
        }
        // A later entry replaces an earlier one, but `tar` lists a file given twice as a link to itself.
        if matches!(&content, Content::HardLink(target) if self.place(target)? == path) {
            return Ok(());
        } else if self.links.remove(&path).is_none() && path.is_file() {
            fs::remove_file(&path)?;
        }
        match content {
            Content::Folder => fs::create_dir_all(path)?,
            Content::File { size, bytes, modified } => {
                let mut file = File::options().write(true).create_new(true).mode(0o500).open(path)?;
                if io::copy(bytes, &mut file)? != size {
                    return Err(io::Error::other("it is truncated"));
                }
                modified.map_or(Ok(()), |time| file.set_modified(time))?;
            }
            Content::Symlink(target) => _ = self.links.insert(path, target),
            Content::HardLink(target) => {
                let target = self.place(&target)?;
                match self.links.get(&target) {
                    Some(link) => _ = self.links.insert(path, link.clone()),
                    None => fs::hard_link(target, path)?,
                }
            }
        }
        Ok(())
    }

    fn make_links(self) -> io::Result<()> {
        self.links.iter().try_for_each(|(path, target)| {
            let through = || io::Error::other("it is a symbolic link, yet other entries lie inside it");
            symlink(target, path)
                .map_err(|error| if error.kind() == io::ErrorKind::AlreadyExists { through() } else { error })
                .map_err(|error| about_entry(path.strip_prefix(self.folder).unwrap_or(path), error))
        })
    }
}

fn about_entry(name: &Path, error: io::Error) -> io::Error {
    io::Error::other(format!("the entry {}: {error}", quoted(name.as_os_str().as_encoded_bytes())))
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::os::unix::fs::PermissionsExt;

    use tempfile::TempDir;

    use super::*;

    /// A tar archive of entries that each have a type, a name, and content or a link's target.
    fn tar_of(entries: &[(EntryType, &str, &str)]) -> Vec<u8> {
        let mut builder = tar::Builder::new(Vec::new());
        for &(kind, name, text) in entries {
            let mut header = tar::Header::new_gnu();
            let (target, content) = if kind == EntryType::Regular { ("", text) } else { (text, "") };
            header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
            header.as_old_mut().linkname[..target.len()].copy_from_slice(target.as_bytes());
            header.set_entry_type(kind);
            header.set_size(content.len() as u64);
            header.set_cksum();
            builder.append(&header, content.as_bytes()).unwrap();
        }
        builder.into_inner().unwrap()
    }

    /// Unpacks into `tree`, and checks that the file `outside/kept` beside it is left alone.
    fn unpack(name: &str, bytes: &[u8]) -> (TempDir, Result<()>) {
        let place = TempDir::new().unwrap();
        let [archive, outside, kept] = [name, "outside", "outside/kept"].map(|name| place.path().join(name));
        fs::write(&archive, bytes).and(fs::create_dir(&outside)).and(fs::write(&kept, "kept")).unwrap();
        let mode = kept.metadata().unwrap().permissions();
        let outcome = Archive::of_path(&archive).unwrap().unpack(&archive, &place.path().join("tree"));
        assert_eq!((fs::read(&kept).unwrap(), kept.metadata().unwrap().permissions()), (b"kept".into(), mode));
        assert_eq!([place.path(), &outside].map(|folder| folder.read_dir().unwrap().count()), [3, 1]);
        (place, outcome)
    }

    #[test]
    fn files_become_executable_and_links_stay_links() {
        use EntryType::{Link, Regular, Symlink};
        let entries = [
            (Symlink, "bin/run", "../../outside/kept"),
            (Regular, "./bin/run", "new"),
            (Link, "bin/run", "bin/run"),
            (Link, "/again", "bin/run"),
            (Symlink, "python", "../outside/kept"),
        ];
        let (place, outcome) = unpack("env.TAR", &tar_of(&entries));
        outcome.unwrap();
        let [again, python] = ["tree/again", "tree/python"].map(|name| place.path().join(name));
        assert_eq!(fs::read(&again).unwrap(), b"new");
        assert_eq!(again.metadata().unwrap().permissions().mode() & 0o777, 0o500);
        assert_eq!(python.read_link().unwrap(), Path::new("../outside/kept"));
    }

    #[test]
    fn no_entry_leads_outside() {
        use EntryType::{Link, Regular, Symlink};
        let out = (Symlink, "out", "../outside");
        let archives: [&[_]; 6] = [
            &[(Regular, "../outside/kept", "new")],
            &[(Link, "hard", "../outside/kept"), (Regular, "hard", "new")],
            &[out, (Regular, "out/kept", "new")],
            &[out, (Symlink, "out/link", "anything")],
            &[out, (Link, "hard", "out/kept")],
            &[(Regular, ".", "new")],
        ];
        for entries in archives {
            let error = unpack("bad.tar", &tar_of(entries)).1.unwrap_err().to_string();
            assert!(error.contains("bad.tar: the entry"), "{error}");
        }
        let mut zip = zip::ZipWriter::new(io::Cursor::new(Vec::new()));
        zip.start_file("../outside/kept", zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(b"new").unwrap();
        let error = unpack("bad.zip", zip.finish().unwrap().get_ref()).1.unwrap_err();
        assert!(error.to_string().contains("leads outside"), "{error}");
    }

    #[test]
    fn a_truncated_archive_is_named() {
        let (tar, mut tgz) = (tar_of(&[(EntryType::Regular, "file", "content")]), Vec::new());
        Codec::Gzip.compress(&tar, &mut tgz).unwrap();
        for (name, bytes) in [("a.tar", &tar[..514]), ("b.tar", &tar[..100]), ("c.tgz", &tgz[..tgz.len() - 2])] {
            let error = unpack(name, bytes).1.unwrap_err().to_string();
            assert!(error.contains(name) && error.contains("truncated"), "{error}");
        }
    }
}
