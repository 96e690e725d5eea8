//! The commands that change a file's mode, owner, group or number of replicas.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use super::Shell;
use super::status::{Label, STICKY, Status};
use crate::error::{Error, Result};

pub fn chmod(shell: &Shell) -> Result<()> {
    let (text, patterns) = (shell.operands[0], &shell.operands[1..]);
    let invalid = || Error::Usage(format!("chmod : mode '{text}' does not match the expected pattern."));
    changed_mode(text, 0, 0).ok_or_else(invalid)?;
    // Entries come before their folder, which may be about to lock us out.
    let mut entries = Vec::new();
    shell.each(shell.matches(patterns)?, |top| shell.tree_if_recursive(top).map(|tree| entries.extend(tree)))?;
    shell.each(entries.into_iter().rev(), |entry| {
        let entry = entry.writable()?;
        let status = Status::of(&entry, shell)?;
        let searchable = if status.is_folder() || status.mode() & 0o111 != 0 { 0o111 } else { 0 };
        let mode = changed_mode(text, status.mode(), searchable).ok_or_else(invalid)?;
        if mode == status.mode() {
            return Ok(());
        }
        entry.about(fs::set_permissions(entry.path()?, Permissions::from_mode(mode)))
    })
}

/// What an octal mode, or one such as `u+x,go-w`, makes of `mode`. `X` stands for the bits `searchable`.
fn changed_mode(text: &str, mode: u32, searchable: u32) -> Option<u32> {
    let digits = text.trim().trim_start_matches('+');
    if let Ok(octal) = u32::from_str_radix(digits, 8) {
        return ((3..=4).contains(&digits.len()) && octal < 2 * STICKY).then_some(octal);
    }
    text.split(',').try_fold(mode, |mode, clause| {
        let (classes, rest) = clause.trim().split_at(clause.trim().find(['+', '-', '='])?);
        let (operator, letters) = rest.split_at(1);
        let bits_of = |letters: &str, names: &str, bits: &[u32]| {
            letters.chars().try_fold(0, |all, letter| Some(all | bits[names.find(letter)?]))
        };
        let classes = bits_of(if classes.is_empty() { "a" } else { classes }, "ugoa", &[0o700, 0o70, 0o1007, 0o1777])?;
        let bits = classes & bits_of(letters, "rwxXt", &[0o444, 0o222, 0o111, searchable, STICKY])?;
        match operator {
            _ if letters.is_empty() => None,
            "+" => Some(mode | bits),
            "-" => Some(mode & !bits),
            _ => Some(mode & !classes | bits),
        }
    })
}

fn is_name(text: &str) -> bool {
    text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./@".contains(c))
}

pub fn chown(shell: &Shell) -> Result<()> {
    let text = shell.operands[0];
    let (owner, group) = text.trim().split_once(':').unwrap_or((text.trim(), ""));
    if !is_name(owner) || !is_name(group) || owner.is_empty() && group.is_empty() {
        return Err(Error::Usage(format!("'{text}' does not match expected pattern for [owner][:group].")));
    }
    relabel(shell, &[(Label::Owner, owner), (Label::Group, group)])
}

pub fn chgrp(shell: &Shell) -> Result<()> {
    match shell.operands[0] {
        group if is_name(group) && !group.is_empty() => relabel(shell, &[(Label::Group, group)]),
        text => Err(Error::Usage(format!("'{text}' does not match expected pattern for group"))),
    }
}

fn relabel(shell: &Shell, labels: &[(Label, &str)]) -> Result<()> {
    shell.each_in_trees(&shell.operands[1..], |entry| {
        let entry = entry.clone().writable()?;
        labels.iter().filter(|(_, value)| !value.is_empty()).try_for_each(|(label, value)| label.set(&entry, value))
    })
}

pub fn setrep(shell: &Shell) -> Result<()> {
    let replicas: i16 = shell.number("Illegal replication, a positive integer expected")?;
    if replicas < 1 {
        return Err(Error::Usage("replication must be >= 1".to_owned()));
    }
    let mut done = Vec::new();
    shell.each(shell.matches(&shell.operands[1..])?, |top| {
        shell.each(top.writable()?.tree()?, |file| {
            if !file.is_folder()? {
                Label::Replicas.set(&file, &replicas.to_string())?;
                shell.print(format_args!("Replication {replicas} set: {}", file.shown))?;
                done.extend(shell.has("-w").then_some(file.shown));
            }
            Ok(())
        })
    })?;
    done.iter().try_for_each(|file| shell.print(format_args!("Waiting for {file} ... done")))
}
