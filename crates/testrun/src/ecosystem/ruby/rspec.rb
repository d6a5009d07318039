# frozen_string_literal: true

# Runs RSpec on the examples that were asked for, and reports each.

require 'rspec/core'
require_relative 'report'

module Bugjury
  # Listens to RSpec's reporter.
  class RSpecListener
    # An example with no description gets one from its last matcher, and so is named by its position instead.
    def self.titles(metadata)
      outward = Enumerator.produce(metadata[:example_group]) { |group| group[:parent_example_group] }
      groups = outward.take_while(&:itself)
      own = metadata[:description_args].empty? ? "example #{metadata[:scoped_id]}" : metadata[:description]
      [*groups.reverse.map { |group| group[:description] }, own].map { |title| Bugjury.text(title) }.reject(&:empty?)
    end

    def self.file(metadata)
      File.expand_path(metadata[:rerun_file_path])
    end

    def example_started(notification)
      report(notification.example, event: 'start')
    end

    def example_finished(notification)
      result = notification.example.execution_result
      error = result.exception
      error = error.all_exceptions.first while error.respond_to?(:all_exceptions)
      step = { outcome: result.status == :pending ? 'skipped' : 'passed', text: Bugjury.text(result.pending_message) }
      step = Bugjury.failure(error) if result.status == :failed
      report(notification.example, event: 'call', is_last: true, **step)
    end

    def dump_summary(summary)
      Bugjury.write(event: 'end') if summary.errors_outside_of_examples_count.zero?
    end

    private

    def report(example, **step)
      name = self.class.titles(example.metadata).join(' > ')
      Bugjury.write(file: self.class.file(example.metadata), name: name, **step)
    end
  end

  # Reports a file that does not load, and lets the others run. RSpec itself would run none.
  module RSpecLoading
    private

    def load_file_handling_errors(method, file)
      return super unless SELECTION['files'].include?(File.expand_path(file))

      begin
        __send__(method, file)
      rescue StandardError, ScriptError => e
        Bugjury.write(event: 'unloaded', file: File.expand_path(file), **Bugjury.failure(e))
      end
    end
  end

  # Adds the listener only once the project has chosen its own formatters.
  module RSpecRunning
    def run_specs(groups)
      @configuration.fail_fast = false
      @configuration.reporter.register_listener(RSpecListener.new, :example_started, :example_finished, :dump_summary)
      super
    end
  end
end

RSpec::Core::Configuration.prepend(Bugjury::RSpecLoading)
RSpec::Core::Runner.prepend(Bugjury::RSpecRunning)
RSpec.configure do |config|
  config.define_derived_metadata do |metadata|
    next unless metadata.key?(:execution_result)

    listener = Bugjury::RSpecListener
    metadata[:bugjury_left_out] = !Bugjury.wanted?(listener.file(metadata), listener.titles(metadata))
  end
  config.filter_run_excluding(bugjury_left_out: true)
end
RSpec::Core::Runner.invoke
