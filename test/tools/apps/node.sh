# shellcheck shell=bash disable=SC2154 # test/tools/install sets its variables.

# Node.js projects with their packages installed, since the dev cluster reaches no registry. Each is
# a folder of .dev/node-apps: those of test/apps/node, and two that their frameworks' generators make.
node_apps() {
  local version
  version=$(find "$root/test/apps/node" "$root/test/tools/apps/node.sh" -type f -print0 | LC_ALL=C sort -z | xargs -0 cat | sha256 | cut -c1-8)
  tool node-apps "$version" "" "" from_node_projects
  [[ $pass == announce ]] || ln -sfn "$cache/tools/node-apps-$version" "$dev/node-apps"
}

from_node_projects() (
  # Debian's npm fails on a date.
  npm install --silent --no-save --no-audit --no-fund --prefix "$prefix/.npm" npm@10.9.4
  PATH=$prefix/.npm/node_modules/.bin:$PATH
  # The date pins what the projects' own versions leave open.
  export npm_config_before=2026-12-31 npm_config_ignore_scripts=true npm_config_omit_lockfile_registry_resolved=true \
    npm_config_audit=false npm_config_fund=false npm_config_loglevel=error npm_config_yes=true
  local manifest
  cp -R "$root/test/apps/node/." "$prefix"
  cd "$prefix" || exit
  npx express-generator@4.16.1 --view=ejs express-generator >/dev/null
  npx fastify-cli@8.0.2 generate fastify-cli >/dev/null
  for manifest in */package.json; do
    (cd "${manifest%/*}" && npm install >/dev/null)
  done
)
