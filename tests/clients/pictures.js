// Makes PNG files, and reads the size of a picture that a client may have converted.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { crc32, deflateSync } from 'node:zlib';

const PNG_SIGNATURE = Buffer.from('89504e470d0a1a0a', 'hex');

function uint32(value) {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(value);
  return bytes;
}

function chunk(type, ...data) {
  const body = Buffer.concat([Buffer.from(type), ...data]);
  return Buffer.concat([uint32(body.length - 4), body, uint32(crc32(body))]);
}

/** Returns a PNG of noise, which does not compress, so it takes three bytes for a pixel. */
export function noisePng(width, height) {
  const noise = (seed) => createHash('shake128', { outputLength: 3 * width }).update(`${seed}`).digest();
  const rows = Array.from({ length: height }, (_, row) => Buffer.concat([Buffer.of(0), noise(row)]));
  const eightBitRgb = Buffer.of(8, 2, 0, 0, 0);
  return Buffer.concat([
    PNG_SIGNATURE,
    chunk('IHDR', uint32(width), uint32(height), eightBitRgb),
    chunk('IDAT', deflateSync(Buffer.concat(rows))),
    chunk('IEND'),
  ]);
}

/** Checks that the bytes begin and end as a file of that type does, and returns the picture's size. */
export function pictureSize({ type, bytes }) {
  if (type === 'image/png') {
    assert.deepEqual([bytes.subarray(0, 8), bytes.subarray(-12)], [PNG_SIGNATURE, chunk('IEND')]);
    return { width: bytes.readUInt32BE(16), height: bytes.readUInt32BE(20) };
  }
  assert.equal(type, 'image/jpeg');
  assert.deepEqual([bytes.readUInt16BE(0), bytes.readUInt16BE(bytes.length - 2)], [0xffd8, 0xffd9]);
  const startOfFrame = [0xffc0, 0xffc1, 0xffc2];
  let offset = 2;
  while (!startOfFrame.includes(bytes.readUInt16BE(offset))) offset += 2 + bytes.readUInt16BE(offset + 2);
  return { width: bytes.readUInt16BE(offset + 7), height: bytes.readUInt16BE(offset + 5) };
}
