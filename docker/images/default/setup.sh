#!/bin/sh
# Runs inside the new image, as root, once its packages are installed.
set -eu

mkdir -p /workspace
ln -s /workspace /home/sandbox

echo sandbox >/etc/hostname
printf '127.0.0.1 localhost sandbox\n::1 localhost ip6-localhost\n' >/etc/hosts
: >/etc/resolv.conf

# Each program that starts then maps one file for its locale, instead of looking for twelve.
localedef --quiet --add-to-archive /usr/lib/locale/C.utf8

# One Python environment for everything. Rooted at /usr/local it comes first on every PATH, sees
# Debian's modules, and lets pip add or upgrade anything without touching what dpkg owns.
python3 -m venv --system-site-packages /usr/local

# Node looks here last from any folder, so `require` and `import` both find what `npm -g` installs.
mkdir -p /usr/local/lib/node_modules
ln -s /usr/local/lib/node_modules /node_modules

# npm would take that link for a project, whenever it runs in a folder without a package.json.
npm_config=/usr/share/nodejs/@npmcli/config/lib/index.js
sed -i "s|if (!this.localPrefix && (|if (p !== '/' \&\& !this.localPrefix \&\& (|" "$npm_config"
[ "$(cd /workspace && npm prefix)" = /workspace ]

# Commands get a clean environment from Hutch, so sudo has nothing to protect by resetting it.
cat >/etc/sudoers.d/hutch <<'END'
Defaults !env_reset, !use_pty, !fqdn
END
chmod 0440 /etc/sudoers.d/hutch

# A login shell sets its PATH anew, and would lose `mcp` and `vscode`.
# shellcheck disable=SC2016 # it is for that shell to expand
echo 'PATH=$PATH:/dev/bin' >/etc/profile.d/hutch.sh

# No init system runs in a sandbox, so packages must not try to start their services.
printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d
chmod 0755 /usr/sbin/policy-rc.d

# The guest writes these at run time, in a place that works with a full or read-only disk.
git config --system init.defaultBranch main
git config --system include.path /dev/hutch/gitconfig
mkdir -p /etc/chromium/policies
rm -rf /etc/chromium/policies/managed
ln -s /dev/hutch/chromium /etc/chromium/policies/managed

# Unlike the other tools, ssh does not look for a proxy by itself.
cat >/etc/ssh/ssh_config.d/hutch.conf <<'END'
Host * !localhost !sandbox !127.* !::1
    ProxyCommand nc -X connect -x "${https_proxy#http://}" %h %p
END

# Where this image's own pip and npm go, unless the host's settings name other registries.
mkdir /etc/hutch
python3 - >/etc/hutch/registries <<'END'
from pip._internal.models.index import PyPI
print(f"pip-index = {PyPI.simple_url}")
print(f"pip-files = https://{PyPI.file_storage_domain}")
END
echo "npm-registry = $(npm config get registry)" >>/etc/hutch/registries

# Otherwise the first plot in every sandbox would wait for the font cache.
HOME=/root python3 -c 'import matplotlib.pyplot'

# dpkg does this for the packages that it installs itself.
python3 -m compileall -q /usr/lib/python3/dist-packages/jupyterlab

# Debian's kernel would not see what pip installs.
mkdir -p /usr/local/share/jupyter/kernels
cp -r /usr/share/jupyter/kernels/python3 /usr/local/share/jupyter/kernels
sed -i 's|/usr/bin/python3|/usr/local/bin/python3|' /usr/local/share/jupyter/kernels/*/kernel.json

# The console shows the apps in frames. Some browsers deny storage to those, and neither app would
# load without it.
cat >/tmp/storage.html <<'END'
<script>
  for (const name of ['localStorage', 'sessionStorage']) {
    try {
      window[name];
    } catch {
      const items = new Map();
      const value = {
        getItem: (key) => items.get(key) ?? null,
        setItem: (key, item) => void items.set(key, String(item)),
        removeItem: (key) => void items.delete(key),
        clear: () => items.clear(),
      };
      Object.defineProperty(window, name, { value });
    }
  }
</script>
END
lend_storage() {
    [ -f "$1" ] || return 0
    sed -i 's|<head>|&\n|' "$1"
    sed -i '/<head>$/r /tmp/storage.html' "$1"
}
lend_storage /usr/share/jupyter/lab/static/index.html
lend_storage /opt/code-server/lib/vscode/out/vs/code/browser/workbench/workbench.html
rm /tmp/storage.html

[ ! -d /opt/code-server ] || ln -s /opt/code-server/bin/code-server /usr/local/bin
