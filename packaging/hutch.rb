# For a tap. HOMEBREW_HUTCH_URL names the Git repository to build, since hutch has no fixed address.
class Hutch < Formula
  desc "Sandboxes in which AI agents run commands"
  license "MIT"
  head ENV.fetch("HOMEBREW_HUTCH_URL", "file://#{Dir.pwd}"), using: :git, branch: "main"

  depends_on "cmake" => :build
  depends_on "pkgconf" => :build
  depends_on "zig" => :build
  depends_on "jansson"
  depends_on "libgit2"
  depends_on "libmd"
  depends_on "llhttp"
  depends_on :macos
  depends_on "openssl@3"

  # Apple's engine runs on no other Mac, where Docker or Podman serves instead.
  on_arm do
    on_tahoe :or_newer do
      depends_on "container"
    end
  end

  def install
    system "cmake", "-S", ".", "-B", "build", *std_cmake_args
    system "cmake", "--build", "build"
    system "cmake", "--install", "build"
    bash_completion.install share/"bash-completion/completions/hutch"
  end

  test do
    assert_match "configHash", shell_output("#{bin}/hutch config --image alpine")
  end
end
