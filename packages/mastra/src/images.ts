// Building a Dockerfile into an image.
import { StringDecoder } from 'node:string_decoder';

import { SandboxAbortError } from '@mastra/core/workspace';

import { codeOf, HutchError, toMastraError } from './errors.js';
import { filterRecord, type HutchSandboxOptions } from './options.js';
import { findProgram } from './program.js';
import type { Image } from './protocol.js';
import { callOnce, type Notification, type Params } from './server.js';

/** The options of a sandbox that also apply to a build. */
const engineKeys = ['engine', 'network', 'allowPrivate', 'dns', 'dnsSearch', 'platform', 'runtime', 'containerBinary'] as const;
type EngineOptions = Pick<HutchSandboxOptions, (typeof engineKeys)[number] | 'hutchBinary'>;

export interface BuildImageOptions extends Pick<Params<'image.build'>, 'file' | 'buildArgs' | 'target' | 'noCache'>, EngineOptions {
  /** The name by which the option `image` will find it. */
  tag: string;
  /** Gets what the builder prints, which may hold control characters. If this throws, the build ends with that error. */
  onOutput?: (text: string) => void;
  abortSignal?: AbortSignal;
}

/** Builds a Dockerfile, with `directory` as its context. Relative paths start at the program's working directory. */
export async function buildImage(directory: string, options: BuildImageOptions): Promise<Image> {
  const { tag, file, buildArgs, target, noCache, onOutput, abortSignal, hutchBinary, ...rest } = options;
  const trusted = filterRecord<unknown>(rest, (_key, value) => value !== undefined);
  const unknown = Object.keys(trusted).find((key) => !(engineKeys as readonly string[]).includes(key));
  if (unknown) throw new HutchError(`buildImage has no option '${unknown}'`, 'invalid', { reason: 'unknown_option' });

  const decoder = new StringDecoder();
  const emit = (text: string): void => {
    if (text) onOutput?.(text);
  };
  const onNotification = ({ method, params }: Notification): void => {
    if (method === 'output') emit(decoder.write(Buffer.from(params.data, 'base64')));
  };
  const params = { image: tag, directory, file, buildArgs, target, noCache, trusted };
  try {
    const image = await callOnce(findProgram(hutchBinary), 'image.build', params, { signal: abortSignal, onNotification });
    emit(decoder.end());
    return image;
  } catch (error) {
    throw codeOf(error) === 'cancelled' ? new SandboxAbortError('buildImage', abortSignal?.reason) : toMastraError(error, tag);
  }
}
