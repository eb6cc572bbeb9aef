// Runs `true` in the provider that each line of stdin names, and answers with a line.
import { readFileSync } from 'node:fs';
import { createInterface } from 'node:readline';

import { HutchSandbox } from '@hutch/mastra';
import { LocalSandbox } from '@mastra/core/workspace';
import { DockerSandbox } from '@mastra/docker';

const { DOCKER_HOST, IMAGE_docker: image } = process.env;
const providers = {
  embedded: new HutchSandbox({ image: 'host' }),
  docker: new HutchSandbox({ engine: 'docker', image }),
  local: new LocalSandbox({ workingDirectory: process.cwd() }),
  peer: new DockerSandbox({ image, dockerOptions: { socketPath: DOCKER_HOST.replace('unix://', '') } }),
};
for (const name of ['@mastra/core', '@mastra/docker'])
  console.error(name, JSON.parse(readFileSync(`node_modules/${name}/package.json`)).version);

for await (const name of createInterface({ input: process.stdin })) {
  const { exitCode } = await providers[name].executeCommand('true');
  console.log(JSON.stringify({ exitCode }));
}
await Promise.all(Object.values(providers).map((provider) => provider.destroy()));
