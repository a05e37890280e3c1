# shellcheck shell=bash
# Sourced by the other scripts: the system packages that they need, by Debian's names.

# shellcheck disable=SC2034 # Used by the scripts that source this.
{
  runtime_packages=(gcc libc6-dev)
  test_packages=("${runtime_packages[@]}" libvulkan1 mesa-vulkan-drivers vulkan-validationlayers spirv-tools glslang-tools ffmpeg)
  c_api_packages=(g++ binutils pkg-config libvulkan-dev libavcodec-dev libavfilter-dev libavformat-dev)
  aarch64_packages=(gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user)
}

# Installs the packages that are missing on Debian and Ubuntu, and lists them on other systems.
install_packages() {
  local package missing=() sudo=()
  if ! command -v apt-get >/dev/null; then
    echo "This needs your system's equivalents of these Debian packages: $*" >&2
    return
  fi
  for package; do
    dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -x installed >/dev/null || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing missing packages: ${missing[*]}" >&2
  ((EUID == 0)) || sudo=(sudo)
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
}
