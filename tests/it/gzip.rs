//! Our gzip against the system's, in both directions. The back end of `flate2` that we use is young.

use std::io::{BufReader, Read, Write};
use std::process::{Command, Stdio};
use std::thread;

use fastrand::Rng;
use mrtools::io::codec::Codec;

/// What the system's `gzip` makes of `input`, unless it complains.
fn gzip(option: &str, input: &[u8]) -> Option<Vec<u8>> {
    let mut command = Command::new("gzip");
    command.arg(option).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let output = thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input));
        child.wait_with_output().unwrap()
    });
    output.status.success().then_some(output.stdout)
}

/// Decompresses through buffers of random sizes, as a decoder must be able to stop anywhere.
fn our_gunzip(packed: &[u8], random: &mut Rng) -> Option<Vec<u8>> {
    let mut decoder = Codec::Gzip.decoder(BufReader::with_capacity(size(random, 17), packed)).unwrap();
    let mut buffer = vec![0; size(random, 19)];
    let mut plain = Vec::new();
    loop {
        match decoder.read(&mut buffer).ok()? {
            0 => return Some(plain),
            count => plain.extend_from_slice(&buffer[..count]),
        }
    }
}

fn our_gzip(plain: &[u8], random: &mut Rng) -> Vec<u8> {
    let mut packed = Vec::new();
    let encoder = if random.bool() { Codec::Gzip.file_encoder(&mut packed) } else { Codec::Gzip.encoder(&mut packed) };
    let mut encoder = encoder.unwrap();
    plain.chunks(size(random, 19)).for_each(|chunk| encoder.write_all(chunk).unwrap());
    encoder.finish().unwrap();
    packed
}

/// At most 2 to the power of `bits`, with every order of magnitude as likely as the next.
fn size(random: &mut Rng, bits: u32) -> usize {
    let most = 1 << random.u32(..=bits);
    random.usize(1..=most)
}

/// Noise, runs, skewed letters and repeats at all distances, so that every kind of block and code occurs.
fn data(random: &mut Rng, bits: u32) -> Vec<u8> {
    let length = size(random, bits) - 1;
    let mut bytes = Vec::new();
    while bytes.len() < length {
        let count = size(random, 16);
        match random.u8(..5) {
            0 => bytes.extend((0..count).map(|_| random.u8(..))),
            1 => bytes.resize(bytes.len() + count, random.u8(..)),
            2 => bytes.extend((0..count).map(|_| b'a' + random.u32(..).trailing_zeros() as u8)),
            3 => (0..count / 8).for_each(|_| writeln!(bytes, "{}\t{}", random.u8(..), random.u16(..)).unwrap()),
            _ if bytes.is_empty() => {}
            _ => {
                let distance = if random.bool() { size(random, 15) } else { random.usize(32_500..33_000) };
                (0..count).for_each(|_| bytes.push(bytes[bytes.len().saturating_sub(distance)]));
            }
        }
    }
    bytes.truncate(length);
    bytes
}

/// `GZIP_SEEDS=100000 cargo test gzip::` searches for longer.
fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("GZIP_SEEDS").map_or(150, |count| count.parse().unwrap())
}

#[test]
fn we_read_what_gzip_writes() {
    for seed in seeds() {
        let random = &mut Rng::with_seed(seed);
        let members: Vec<_> = (0..random.u8(1..3)).map(|_| data(random, 21)).collect();
        let pack = |plain: &Vec<u8>| gzip(&format!("-{}", random.u8(1..=9)), plain).unwrap();
        let packed: Vec<_> = members.iter().flat_map(pack).collect();
        assert!(our_gunzip(&packed, random) == Some(members.concat()), "seed {seed}");
    }
}

#[test]
fn gzip_reads_what_we_write() {
    for seed in seeds() {
        let random = &mut Rng::with_seed(seed);
        let plain = data(random, 21);
        assert!(gzip("-d", &our_gzip(&plain, random)) == Some(plain), "seed {seed}");
    }
}

#[test]
fn we_refuse_the_damaged_and_truncated_streams_that_gzip_refuses() {
    for seed in seeds() {
        let random = &mut Rng::with_seed(seed);
        let plain = data(random, 17);
        let whole = if random.bool() { gzip("-6", &plain).unwrap() } else { our_gzip(&plain, random) };
        let cut = &whole[..random.usize(1..whole.len())];
        assert!(our_gunzip(cut, random).is_none(), "seed {seed}, cut to {} bytes", cut.len());
        for _ in 0..3 {
            // The header is left alone, since gzip also takes the signatures of older formats.
            let place = 9 + size(random, 17).min(whole.len() - 10);
            let mut damaged = whole.clone();
            damaged[place] ^= 1 << random.u8(..8);
            assert!(our_gunzip(&damaged, random) == gzip("-d", &damaged), "seed {seed}, damaged at {place}");
        }
    }
}
