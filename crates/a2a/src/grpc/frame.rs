use bytes::{Buf, BufMut, Bytes};

/// The bytes before each message: one that says whether it is compressed, and four of its length.
pub const PREFIX_LENGTH: usize = 5;

/// Why a message is not read.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum FrameError {
    /// Neither side offers compression.
    #[error("the message is compressed; turn compression off")]
    Compressed,
    /// It has more than this many bytes.
    #[error("the message is larger than {0} bytes")]
    TooLarge(usize),
}

/// Appends a message with its prefix.
pub fn put_frame(message: &impl prost::Message, buffer: &mut Vec<u8>) {
    let length = message.encoded_len();
    buffer.reserve(PREFIX_LENGTH + length);
    buffer.put_u8(0);
    // No reader takes four gigabytes, so each refuses a length that has saturated.
    buffer.put_u32(u32::try_from(length).unwrap_or(u32::MAX));
    message.encode_raw(buffer);
}

/// Takes the first message out of `buffer` if all of it is there.
pub fn take_frame(
    buffer: &mut (impl Buf + AsRef<[u8]>),
    limit: usize,
) -> Result<Option<Bytes>, FrameError> {
    let Some((&[flag, length @ ..], rest)) = buffer.as_ref().split_first_chunk::<PREFIX_LENGTH>()
    else {
        return Ok(None);
    };
    let length = u32::from_be_bytes(length) as usize;
    if flag != 0 {
        return Err(FrameError::Compressed);
    }
    if length > limit {
        return Err(FrameError::TooLarge(limit));
    }
    if rest.len() < length {
        return Ok(None);
    }
    buffer.advance(PREFIX_LENGTH);
    Ok(Some(buffer.copy_to_bytes(length)))
}
