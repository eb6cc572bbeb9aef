// The framing of the Language Server Protocol: a header that gives a length, and then that many bytes of JSON.
import { HutchError } from '../errors.js';

const HEADER_BYTES_MAX = 4096;
const BODY_BYTES_MAX = 64 << 20;

export interface Message {
  id?: unknown;
  method?: unknown;
  params?: unknown;
  result?: unknown;
  error?: unknown;
}

export function toFrame(message: Message): string {
  const body = JSON.stringify({ jsonrpc: '2.0', ...message });
  return `Content-Length: ${String(Buffer.byteLength(body))}\r\n\r\n${body}`;
}

export class FrameReader {
  #parts: Buffer[] = [];
  #bytes = 0;
  /** The length of the body whose header has been read. */
  #bodyBytes?: number;

  /** Gives the messages that this text completes. It throws if the stream is malformed. */
  *read(text: string): Generator<Message> {
    const part = Buffer.from(text);
    this.#parts.push(part);
    this.#bytes += part.length;
    for (;;) {
      this.#bodyBytes ??= this.#readHeader();
      if (this.#bodyBytes === undefined || this.#bytes < this.#bodyBytes) return;
      const message: unknown = JSON.parse(this.#take(this.#bodyBytes).toString());
      this.#bodyBytes = undefined;
      if (typeof message !== 'object' || message === null) throw new HutchError('a message is not an object', 'invalid');
      yield message;
    }
  }

  #readHeader(): number | undefined {
    const end = this.#joined().subarray(0, HEADER_BYTES_MAX).indexOf('\r\n\r\n');
    if (end < 0 && this.#bytes < HEADER_BYTES_MAX) return undefined;
    const length = end < 0 ? undefined : /^content-length: *(\d+)\r$/im.exec(this.#take(end + 4).toString())?.[1];
    if (length === undefined) throw new HutchError('a message has no Content-Length', 'invalid');
    if (Number(length) > BODY_BYTES_MAX) throw new HutchError('a message has more than 64 MiB', 'limit');
    return Number(length);
  }

  #joined(): Buffer {
    const [first] = this.#parts;
    const joined = first && this.#parts.length === 1 ? first : Buffer.concat(this.#parts);
    this.#parts = [joined];
    return joined;
  }

  #take(count: number): Buffer {
    const joined = this.#joined();
    this.#parts = [joined.subarray(count)];
    this.#bytes -= count;
    return joined.subarray(0, count);
  }
}
