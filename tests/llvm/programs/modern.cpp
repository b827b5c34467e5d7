// Functions whose symbols use the manglings of C++20. It is compiled for its names alone.
#include <algorithm>
#include <coroutine>
#include <functional>
#include <map>
#include <memory>
#include <ranges>
#include <span>
#include <string>
#include <variant>
#include <vector>

struct Box {
  template <class T> Box(int, T) {}
  template <class T> Box(long, T) {}
  template <class T> operator T *() const & { return nullptr; }
  auto operator<=>(const Box &) const = default;
};
template <class T> concept Small = sizeof(T) <= 4;
template <class... Rest> void pack(int, Rest &&...) {}
template <Small T> void constrained(T) {}
template <Small... T> void constrained_pack(T...) {}
void abbreviated(Small auto, std::integral auto) {}
template <class T> requires Small<T> T leading(T value) { return value; }
template <class T> T trailing(T value) requires Small<T> && (!std::is_pointer_v<T>) { return value; }
template <class T> void ad_hoc(T) requires requires(T a) { { a + a } noexcept -> Small; a++; } {}
template <class... T> auto sum(T... terms) -> decltype((0 + ... + terms)) { return (0 + ... + terms); }
template <class T> auto made(T size) -> decltype(new T(size > 1 ? -size : size * (size + 1))) { return 0; }
template <template <class...> class Holder, class T> void held(Holder<T>) {}
template <class T, int N> void array(T (&)[N], T (Box::*)() noexcept, T (*)(T)) {}
template <auto Value> void value() {}
template <int N> struct Fixed {
  char text[N];
  constexpr Fixed(const char (&from)[N]) { std::copy_n(from, N, text); }
};
template <Fixed Text> void text() {}
template <class T> struct Friendly {
  friend void befriended(Friendly) requires Small<T> {}
};

int main() {
  int *converted = Box(1, 'a');
  (void)(Box(1L, 'a') < Box(1, 1));
  int three[3];
  pack(1), pack(1, 'a', three), constrained(1), constrained_pack(1, 'a'), abbreviated(1, 2L);
  leading(1), trailing(1), ad_hoc(1), sum(1, 2L), made(1), befriended(Friendly<int>());
  array<int>(three, nullptr, nullptr);
  value<-3>(), value<'a'>(), value<1.5>(), value<nullptr>(), value<&pack<>>(), text<"words">();
  std::vector<int> numbers{3, 1, 2};
  held(numbers);
  std::ranges::sort(numbers);
  std::map<std::string, std::variant<int, std::string>> named;
  named.emplace("a", 1);
  std::visit([]<class T>(T &&) {}, named["a"]);
  auto large = numbers | std::views::filter([](auto number) { return number > 1; });
  for (int number : large | std::views::transform(std::negate()) | std::views::take(2)) *converted += number;
  std::function<int(int)> add = [kept = std::make_shared<int>(1)](int number) { return *kept + number; };
  std::noop_coroutine().resume();
  return add(1) + std::span(numbers).size();
}
