// Stands in for registry.npmjs.org, and serves the packages that tests/clients/install.sh has installed.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { createServer } from 'node:https';

const root = process.env.HUTCH_TEST_MACHINE;
const ADDRESS = '198.20.0.3';

function installedManifests() {
  const { packages } = JSON.parse(readFileSync(new URL('../package-lock.json', import.meta.url)));
  return Object.keys(packages)
    .filter((folder) => folder && existsSync(`${root}/${folder}/package.json`))
    .map((folder) => ({
      ...JSON.parse(readFileSync(`${root}/${folder}/package.json`)),
      dist: { tarball: `https://registry.npmjs.org/${folder}.tgz` },
    }));
}

/** Returns the list of the paths that have been requested, which goes on growing. */
export async function startRegistry(t, tls) {
  const manifests = installedManifests();
  const requested = [];
  const server = createServer(tls, (request, response) => {
    const path = decodeURIComponent(request.url).slice(1);
    requested.push(path);
    if (path.endsWith('.tgz')) {
      // npm also takes an archive that is not compressed, which saves much time.
      const folder = `${root}/${path.slice(0, -'.tgz'.length)}`;
      spawn('tar', ['-c', '-C', folder, '--transform', 's,^\\.,package,S', '.']).stdout.pipe(response);
      return;
    }
    const found = manifests.filter(({ name }) => name === path);
    if (!found.length) {
      response.writeHead(404).end('{}');
      return;
    }
    // Codex's program for each platform is a version of the same package, with a suffix.
    const latest = found.find(({ version }) => !version.includes('-')).version;
    const versions = Object.fromEntries(found.map((manifest) => [manifest.version, manifest]));
    response.end(JSON.stringify({ name: path, 'dist-tags': { latest }, versions }));
  });
  await once(server.listen(443, ADDRESS), 'listening');
  t.after(() => server.close().closeAllConnections());
  return requested;
}
