# frozen_string_literal: true

# Writes the steps of a test run to a file, as JSON Lines. The reporters for RSpec and Minitest share it.

require 'json'

# The selection of tests, and the report of how they ended.
module Bugjury
  # It is taken out of the environment, so that a runner which a test starts does not write to the report too.
  SELECTION = JSON.parse(File.read(ENV.delete('BUGJURY_SELECTION'), encoding: 'UTF-8'))
  REPORT = File.open(SELECTION['report'], 'a').tap { |report| report.sync = true }
  CHECKS = /ExpectationNotMetError|MockExpectationError|\AMinitest::Assertion\z/.freeze

  module_function

  def write(**step)
    REPORT.write("#{JSON.generate(step)}\n")
  end

  def wanted?(file, titles)
    SELECTION['files'].include?(file) && !SELECTION['skip'].include?([file, titles.join(' > ')]) &&
      Regexp.new(SELECTION['pattern'] || '').match?(titles.join(' '))
  end

  def text(value)
    value.to_s.dup.force_encoding('UTF-8').scrub[0, 20_000]
  end

  def check?(error)
    error.class.ancestors.any? { |kind| CHECKS.match?(kind.name.to_s) }
  end

  # Returns the parts of a step that tell of an exception.
  def failure(error)
    trace = error.backtrace || []
    # Ruby blames a call with the wrong arguments on the method that was called.
    trace = trace.drop(1) if error.is_a?(ArgumentError) && error.message.match?(/\A(wrong number|unknown keyword)/)
    frames = trace.map { |frame| File.expand_path(text(frame).sub(/:\d+(:in .*)?\z/, '')) }
    own = trace.select.with_index { |_, at| frames[at].start_with?(Dir.pwd) }
    { outcome: 'failed', text: text(["#{error.class}: #{text(error.message).strip}", *own].join("\n")),
      error: { kind: error.class.to_s, message: text(error.message), is_check: check?(error), frames: frames } }
  end
end
