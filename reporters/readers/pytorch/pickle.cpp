#include "reporters/readers/pytorch/pickle.hpp"

#include <bit>

namespace collbench::pytorch {
namespace {

/// Under the names that Python's pickletools gives them.
enum class Opcode : std::uint8_t {
  mark = '(',
  empty_tuple = ')',
  stop = '.',
  binbytes = 'B',
  short_binbytes = 'C',
  binfloat = 'G',
  binint = 'J',
  binint1 = 'K',
  binint2 = 'M',
  none = 'N',
  binpersid = 'Q',
  reduce = 'R',
  binunicode = 'X',
  empty_list = ']',
  append = 'a',
  build = 'b',
  global = 'c',
  appends = 'e',
  binget = 'h',
  inst = 'i',
  long_binget = 'j',
  obj = 'o',
  binput = 'q',
  long_binput = 'r',
  setitem = 's',
  tuple = 't',
  setitems = 'u',
  empty_dict = '}',
  proto = 0x80,
  newobj = 0x81,
  tuple1 = 0x85,
  tuple2 = 0x86,
  tuple3 = 0x87,
  newtrue = 0x88,
  newfalse = 0x89,
  long1 = 0x8a,
  short_binunicode = 0x8c,
  newobj_ex = 0x92,
  stack_global = 0x93,
  memoize = 0x94,
  frame = 0x95,
};

class Unpickler {
 public:
  explicit Unpickler(Document& document) : document_(document), bytes_(document.bytes()) {}

  Value run() {
    while (true) {
      const auto opcode = static_cast<Opcode>(take_number(1));
      if (opcode == Opcode::stop) return stack_[first_of_top(1)];
      apply(opcode);
    }
  }

 private:
  using Type = Value::Type;

  void apply(Opcode opcode) {
    using enum Opcode;
    switch (opcode) {
      // clang-format off
      case proto: skip(1); return;
      case frame: skip(8); return;
      case none: return push({});
      case newfalse: return push(Value::of_whole(0));
      case newtrue: return push(Value::of_whole(1));
      case binint1: return push_unsigned(1);
      case binint2: return push_unsigned(2);
      case binint: return push_signed(4);
      case long1: return push_signed(take_number(1));
      case binfloat: return push_real();
      case short_binbytes: case short_binunicode: return push_text(take_number(1));
      case binbytes: case binunicode: return push_text(take_number(4));
      case empty_dict: return push(document_.add_container(Type::dictionary));
      case empty_list: case empty_tuple: return push(document_.add_container(Type::list));
      case mark: return set_mark();
      case tuple: return make_tuple(take_mark());
      case tuple1: return make_tuple(first_of_top(1));
      case tuple2: return make_tuple(first_of_top(2));
      case tuple3: return make_tuple(first_of_top(3));
      case append: return extend(Type::list, first_of_top(1));
      case appends: return extend(Type::list, take_mark());
      case setitem: return extend(Type::dictionary, first_of_top(2));
      case setitems: return extend(Type::dictionary, take_mark());
      case binput: return remember(take_number(1));
      case long_binput: return remember(take_number(4));
      case memoize: return remember(memo_.size());
      case binget: return recall(take_number(1));
      case long_binget: return recall(take_number(4));
      case global: case stack_global: case inst: case obj: case newobj: case newobj_ex:
      case reduce: case build: case binpersid:
        throw PickleWithCode("this pickle would run code when loaded, but a flight recorder dump contains only data. Nothing was run");
      default: reject();
        // clang-format on
    }
  }

  [[noreturn]] void reject() const { throw UsageError("it is damaged at byte {}", at_); }

  /// Returns where the skipped bytes begin.
  std::size_t skip(std::size_t count) {
    if (count > bytes_.size() - at_) throw UsageError("it is truncated");
    at_ += count;
    return at_ - count;
  }

  /// Little-endian, of at most 8 bytes.
  std::uint64_t take_number(std::size_t count) {
    const std::size_t first = skip(count);
    std::uint64_t number = 0;
    for (std::size_t i = count; i-- > 0;) {
      number = number << 8 | static_cast<unsigned char>(bytes_[first + i]);
    }
    return number;
  }

  void push(Value value) { stack_.push_back(value); }

  void push_unsigned(std::size_t count) {
    push(Value::of_whole(static_cast<std::int64_t>(take_number(count))));
  }

  /// No field that we read is wider than 64 bits.
  void push_signed(std::size_t count) {
    if (count == 0) return push(Value::of_whole(0));
    if (count > 8) {
      skip(count);
      return push({});
    }
    const std::size_t unused_bits = 64 - 8 * count;
    const auto shifted = static_cast<std::int64_t>(take_number(count) << unused_bits);
    push(Value::of_whole(shifted >> unused_bits));
  }

  void push_real() {
    std::uint64_t bits = 0;
    for (int i = 0; i < 8; ++i) bits = bits << 8 | take_number(1);
    push(Value::of_real(std::bit_cast<double>(bits)));
  }

  void push_text(std::size_t length) {
    push({Type::text, static_cast<std::uint32_t>(length), static_cast<std::int64_t>(skip(length))});
  }

  void set_mark() {
    require_room_to_nest(marks_.size());
    marks_.push_back(stack_.size());
  }

  std::size_t take_mark() {
    if (marks_.empty()) reject();
    const std::size_t first = marks_.back();
    marks_.pop_back();
    return first;
  }

  /// What lies under the latest mark is out of reach.
  std::size_t floor() const { return marks_.empty() ? 0 : marks_.back(); }

  std::size_t first_of_top(std::size_t count) const {
    if (stack_.size() < floor() + count) reject();
    return stack_.size() - count;
  }

  void move_into(Value container, std::size_t first) {
    document_.append(container, std::span(stack_).subspan(first));
    stack_.resize(first);
  }

  void make_tuple(std::size_t first) {
    const Value tuple = document_.add_container(Type::list);
    move_into(tuple, first);
    push(tuple);
  }

  void extend(Type type, std::size_t first) {
    if (first <= floor() || stack_[first - 1].type != type) reject();
    if (type == Type::dictionary && (stack_.size() - first) % 2 != 0) reject();
    move_into(stack_[first - 1], first);
  }

  /// Picklers number what they remember in order, so the memo cannot outgrow the file.
  void remember(std::size_t index) {
    if (index > at_) reject();
    if (index >= memo_.size()) memo_.resize(index + 1);
    memo_[index] = stack_[first_of_top(1)];
  }

  void recall(std::size_t index) {
    if (index >= memo_.size()) reject();
    push(memo_[index]);
  }

  Document& document_;
  std::string_view bytes_;
  std::size_t at_ = 0;
  std::vector<Value> stack_;
  std::vector<std::size_t> marks_;
  std::vector<Value> memo_;
};

}  // namespace

Value parse_pickle(Document& document) { return Unpickler(document).run(); }

}  // namespace collbench::pytorch
