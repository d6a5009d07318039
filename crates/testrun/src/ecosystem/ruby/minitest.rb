# frozen_string_literal: true

# Loads the files of Minitest tests that were asked for, and reports each test.

require 'minitest'
require_relative 'report'

# This adds what only Minitest needs.
module Bugjury
  # The file that was being loaded when each class of tests was defined.
  LOADED_BY = {}.compare_by_identity

  # Returns a test's file and titles. A spec's methods are numbered, and the number is no part of the name.
  def self.place(suite, method)
    file = File.expand_path(suite.instance_method(method).source_location&.first || '')
    file = LOADED_BY[suite] unless SELECTION['files'].include?(file)
    [file, [*text(suite.name).split('::'), text(method).sub(/\Atest_\d{4}_(?!anonymous\z)/, '')]]
  end

  # Leaves out the tests that were not asked for.
  module MinitestSelection
    def runnable_methods
      super.select { |method| Bugjury.wanted?(*Bugjury.place(self, method)) }
    end
  end

  # Reports each test.
  module MinitestReporting
    def run
      file, titles = Bugjury.place(self.class, name)
      Bugjury.write(event: 'start', file: file, name: titles.join(' > '))
      super.tap { Bugjury.write(event: 'call', file: file, name: titles.join(' > '), is_last: true, **bugjury_ending) }
    end

    private

    def bugjury_ending
      case failure
      when nil then { outcome: 'passed' }
      when Minitest::Skip then { outcome: 'skipped', text: Bugjury.text(failure.message) }
      when Minitest::UnexpectedError then Bugjury.failure(failure.error)
      else Bugjury.failure(failure)
      end
    end
  end
end

Minitest::Test.singleton_class.prepend(Bugjury::MinitestSelection)
Minitest::Test.prepend(Bugjury::MinitestReporting)
Minitest.after_run { Bugjury.write(event: 'end') }
Minitest.autorun

Bugjury::SELECTION['files'].each do |file|
  begin
    require file
  rescue StandardError, ScriptError => e
    Bugjury.write(event: 'unloaded', file: file, **Bugjury.failure(e))
  end
  Minitest::Runnable.runnables.each { |suite| Bugjury::LOADED_BY[suite] ||= file }
end
