// The Mastra package beside Mastra's own providers. Rounds are interleaved.
import { readFileSync } from 'node:fs';

import { LocalSandbox } from '@mastra/core/workspace';
import { DockerSandbox } from '@mastra/docker';

import { image, Sandbox, scratch } from './support.js';

const versionOf = (name) => JSON.parse(readFileSync(`node_modules/${name}/package.json`)).version;

async function compare(rounds, contenders) {
  const times = Object.fromEntries(Object.keys(contenders).map((name) => [name, []]));
  for (let round = -5; round < rounds; round++)
    for (const [name, run] of Object.entries(contenders)) {
      const began = performance.now();
      const { exitCode } = await run();
      if (exitCode !== 0) throw new Error(`${name} failed`);
      if (round >= 0) times[name].push(performance.now() - began);
    }
  return Object.entries(times).map(([name, samples]) => {
    const at = (share) => samples.sort((a, b) => a - b)[Math.floor(share * (samples.length - 1))];
    console.log(`${name.padEnd(52)} median ${at(0.5).toFixed(2).padStart(7)} ms   p99 ${at(0.99).toFixed(2).padStart(7)} ms`);
    return at(0.5);
  });
}

const onDocker = process.env.HUTCH_ENGINE === 'docker';
const sandbox = new Sandbox({ image });
await sandbox.start();
const peer = onDocker
  ? new DockerSandbox({ image, dockerOptions: { socketPath: process.env.DOCKER_HOST.replace('unix://', '') } })
  : new LocalSandbox({ workingDirectory: scratch() });
const peerName = `${peer.name} ${versionOf(onDocker ? '@mastra/docker' : '@mastra/core')}`;
await peer.start();
// Behind a relay, a command that follows a pause is preceded by a ping.
const [first, second, theirs] = await compare(onDocker ? 60 : 500, {
  "executeCommand('true'), HutchSandbox, after a pause": () => sandbox.executeCommand('true'),
  "executeCommand('true'), HutchSandbox, after another": () => sandbox.executeCommand('true'),
  [`executeCommand('true'), ${peerName}`]: () => peer.executeCommand('true'),
});
const ratios = [first, second].map((ours) => (theirs / ours).toFixed(1)).join(' and ');
console.log(`HutchSandbox is ${ratios} times as fast; the target is ${onDocker ? 20 : 2}`);
await Promise.all([peer.destroy(), sandbox.destroy()]);
