//! One master key. Each use has a key of its own, derived from it.

use std::str::FromStr;

use chacha20poly1305::{
    XChaCha20Poly1305,
    aead::{Aead, Payload},
};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

const ID_BYTES: usize = 8;
const NONCE_BYTES: usize = 24;

pub struct Key {
    root: Hmac<Sha256>,
    cipher: XChaCha20Poly1305,
    id: [u8; 32],
}

impl FromStr for Key {
    type Err = hex::FromHexError;

    /// From 64 hex characters.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let key: [u8; 32] = hex::FromHex::from_hex(text)?;
        let root = Hmac::new_from_slice(&key).expect("HMAC takes a key of any length");
        let cipher = XChaCha20Poly1305::new(&derive(&root, "encryption", b"").into());
        Ok(Self {
            id: derive(&root, "id", b""),
            cipher,
            root,
        })
    }
}

fn derive(root: &Hmac<Sha256>, purpose: &str, message: &[u8]) -> [u8; 32] {
    root.clone()
        .chain_update(purpose)
        .chain_update([0])
        .chain_update(message)
        .finalize()
        .into_bytes()
        .into()
}

impl Key {
    /// Names the key without giving it away.
    pub(super) fn id(&self) -> &[u8] {
        &self.id[..ID_BYTES]
    }

    /// A tag that is valid for this purpose alone. Compare tags in constant time.
    pub(super) fn sign(&self, purpose: &str, message: &[u8]) -> [u8; 32] {
        derive(&self.root, purpose, message)
    }

    /// The key's id, a nonce and the ciphertext, which opens only for the same `row`.
    pub(super) fn seal(&self, row: &str, plaintext: &[u8]) -> Vec<u8> {
        let nonce: [u8; NONCE_BYTES] = rand::random();
        let ciphertext = self.cipher.encrypt(
            &nonce.into(),
            Payload {
                msg: plaintext,
                aad: row.as_bytes(),
            },
        );
        [
            self.id(),
            &nonce,
            &ciphertext.expect("nothing stored nears the cipher's limit"),
        ]
        .concat()
    }

    pub(super) fn open(&self, row: &str, sealed: &[u8]) -> Option<Vec<u8>> {
        let (nonce, ciphertext) = sealed
            .strip_prefix(self.id())?
            .split_first_chunk::<NONCE_BYTES>()?;
        self.cipher
            .decrypt(
                nonce.into(),
                Payload {
                    msg: ciphertext,
                    aad: row.as_bytes(),
                },
            )
            .ok()
    }
}

#[cfg(test)]
mod tests {
    use super::Key;

    #[test]
    fn a_ciphertext_opens_only_with_its_key_and_for_its_row() {
        let [key, other]: [Key; 2] = ["1a", "2b"].map(|byte| byte.repeat(32).parse().unwrap());
        let sealed = key.seal("row 1", b"secret");
        assert_eq!(key.open("row 1", &sealed).as_deref(), Some(&b"secret"[..]));
        assert_eq!(key.open("row 2", &sealed), None);
        assert_eq!(other.open("row 1", &sealed), None);
        assert_eq!(key.open("row 1", &sealed[..20]), None);
    }
}
