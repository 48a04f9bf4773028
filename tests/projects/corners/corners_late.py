def half(number):
    number //= 2
    return number
