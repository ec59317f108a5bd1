# frozen_string_literal: true

# The release's prebuilt programs. Put this file in the Formula folder of a tap.
class Ctrlshft < Formula
  desc "@SUMMARY@"
  version "@VERSION@"
  license any_of: ["MIT", "Apache-2.0"]

  # downloads

  uses_from_macos "git"

  def install
    bin.install "ctrl", "shft"
    [bin / "ctrl", bin / "shft"].each do |program|
      system program, "man-pages", man1
      generate_completions_from_executable(program, "completions", base_name: program.basename.to_s)
    end
  end

  test do
    (testpath / "ctrl.kdl").write 'file "out.txt" text="hello"'
    system bin / "ctrl", "apply"
    assert_match "hello", (testpath / "out.txt").read
  end
end
