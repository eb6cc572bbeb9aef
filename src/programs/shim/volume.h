#pragma once

/* Mounts what lies at the real path `source` on `target`, with the mounts below it. The path is
 * resolved once, so a link that replaces a part of it is either refused or has no effect. Returns
 * the cause of a failure, or NULL. */
const char *volume_mount(const char *source, const char *target);
